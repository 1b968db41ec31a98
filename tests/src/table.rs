//! A CSV file or device log, read by column name.

use csv::StringRecord;

#[derive(Clone, Debug)]
pub struct Table {
    pub header: Vec<String>,
    records: Vec<StringRecord>,
}

#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    header: &'a [String],
    record: &'a StringRecord,
}

impl Table {
    /// Fails on a row that is cut short or has another length than the header.
    #[track_caller]
    pub fn parse(text: &str, delimiter: u8) -> Self {
        assert!(text.ends_with('\n'), "the file does not end on a whole line: {:?}", text.lines().last());
        let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(text.as_bytes());
        let header = reader.headers().unwrap().iter().map(str::to_owned).collect();
        Self { header, records: reader.records().map(Result::unwrap).collect() }
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = Row<'_>> + ExactSizeIterator + Clone {
        self.records.iter().map(|record| Row { header: &self.header, record })
    }

    pub fn row(&self, index: usize) -> Row<'_> {
        Row { header: &self.header, record: &self.records[index] }
    }

    pub fn texts(&self, column: &str) -> Vec<&str> {
        self.rows().map(|row| row.text(column)).collect()
    }

    pub fn numbers(&self, column: &str) -> Vec<u64> {
        self.rows().map(|row| row.number(column)).collect()
    }

    pub fn filter(&self, keep: impl Fn(Row<'_>) -> bool) -> Self {
        let records = self.rows().filter(|&row| keep(row)).map(|row| row.record.clone()).collect();
        Self { header: self.header.clone(), records }
    }

    /// The rows of a results file or device log whose kernel's name holds `text`.
    pub fn named(&self, text: &str) -> Self {
        self.filter(|row| row.kernel().contains(text))
    }

    /// Without HIP's own fill and copy kernels, which differ between releases.
    pub fn program_kernels(&self) -> Self {
        self.filter(|row| !row.kernel().starts_with("__amd_rocclr_"))
    }
}

impl<'a> Row<'a> {
    #[track_caller]
    pub fn text(self, column: &str) -> &'a str {
        let Some(index) = self.header.iter().position(|name| name == column) else {
            panic!("no column {column} in {:?}", self.header)
        };
        &self.record[index]
    }

    #[track_caller]
    pub fn number(self, column: &str) -> u64 {
        self.text(column).parse().unwrap()
    }

    #[track_caller]
    pub fn float(self, column: &str) -> f64 {
        self.text(column).parse().unwrap()
    }

    /// The kernel's name in a results file, or its symbol in a device log.
    pub fn kernel(self) -> &'a str {
        self.text(if self.header.iter().any(|name| name == "kernel") { "kernel" } else { "Kernel_Name" })
    }

    /// Of a row of a results file, in nanoseconds.
    pub fn duration(self) -> u64 {
        self.number("End_Timestamp") - self.number("Start_Timestamp")
    }
}
