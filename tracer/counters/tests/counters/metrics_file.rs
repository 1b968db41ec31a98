use proptest::prelude::*;
use rocprof_counters::{Catalog, Definitions, Dialect, MAX_METRICS_BYTES, Meaning};

use crate::{assert_error, from_file, seeded};

const FILE: &str = r#"# A comment with <tags> and "quotes
<shared>
  <metric name="Shared" expr=SQ_WAVES/2 descr="Half # of \"them\" > none"></metric>
  <metric name=Chosen expr=1></metric>
</shared>
<gfx90a base="shared">
  <metric
    name="MY_EVENT" block=SQ event=4   # trailing comment
  ></metric>
  <!-- An XML comment -->
  <metric name = 'Chosen' expr="2 + 0"/>
  <metric name=Wavefronts expr=7/>
</gfx90a>
<gfx9><metric name=Chosen expr=3/></gfx9>
<global><metric name=Chosen expr=4/></global>
"#;

fn meaning(catalog: &Catalog, name: &str) -> Option<Meaning> {
    catalog.iter().find(|(known, _)| *known == name).map(|(_, definition)| definition.meaning.clone())
}

fn derived(formula: &str) -> Option<Meaning> {
    Some(Meaning::Derived { formula: formula.into(), dialect: Dialect::Xml })
}

fn ways_to_save(text: &str) -> Vec<Vec<u8>> {
    let encodings = |text: String| {
        let marked = format!("\u{feff}{text}");
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), text.into_bytes(), marked.into_bytes()]
    };
    ["\n", "\r\n", "\r", "\u{85}", "\u{2028}"].into_iter().flat_map(|end| encodings(text.replace('\n', end))).collect()
}

#[test]
fn the_dialect_is_read_however_it_was_saved() {
    let capitals = FILE.replace("metric", "Metric").replace("name", "NAME").replace("<gfx90a", "<GFX90A");
    let capitals = capitals.replace("base=\"shared\"", "Base=\" Shared\"").replace("block=SQ", "Block=sq");
    let spaced = FILE.replace("  ", "\t").replace('\n', " \n\n");
    for content in [FILE, &capitals, &spaced].into_iter().flat_map(ways_to_save) {
        let catalog = from_file(content, "gfx90a").unwrap();
        assert_eq!(meaning(&catalog, "MY_EVENT"), Some(Meaning::Hardware { block: "SQ".into(), event: 4 }));
        assert_eq!(meaning(&catalog, "Shared"), derived("SQ_WAVES/2"));
        assert_eq!(meaning(&catalog, "Wavefronts"), derived("7"));
        let shared = catalog.iter().find(|(name, _)| *name == "Shared").unwrap().1;
        assert_eq!(shared.description.as_deref(), Some("Half # of \"them\" > none"));
    }
}

#[test]
fn the_most_specific_section_wins() {
    for (architecture, formula) in [("gfx90a", "2 + 0"), ("gfx906", "3"), ("gfx1100", "4")] {
        assert_eq!(meaning(&from_file(FILE, architecture).unwrap(), "Chosen"), derived(formula));
    }
    let extended = format!("{FILE}<exact><metric name=Chosen expr=5/></exact><gfx908 base=gfx9/><gfx908 base=exact/>");
    assert_eq!(meaning(&from_file(extended, "gfx908").unwrap(), "Chosen"), derived("5"));
}

#[test]
fn includes_are_relative_to_the_file_and_cannot_loop() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    let load = || Definitions::load(Some(&folder.path().join("a.xml")));
    write("a.xml", "#include \"b.xml\"\n#include \"b.xml\"\n<gfx90a base=b></gfx90a>");
    assert_error(load(), "a.xml:1: cannot include");
    write("b.xml", "<b><metric name=B expr=1></metric></b>");
    assert_eq!(meaning(&load().unwrap().catalog("gfx90a").unwrap(), "B"), derived("1"));
    write("b.xml", "#include \"a.xml\"");
    assert_error(load(), "includes itself");
}

#[test]
fn amds_files_mean_the_built_in_table_where_they_are_not_installed() {
    let own = "<global><metric name=Twice expr=2*SQ_WAVES/></global>";
    for file in ["absent/lib/rocprofiler/metrics.xml", "gfx_metrics.xml", "basic_counters.xml", "derived_counters.xml"]
    {
        let catalog = from_file(format!("#include \"{file}\"\n{own}"), "gfx90a").unwrap();
        assert_eq!(meaning(&catalog, "Twice"), derived("2*SQ_WAVES"));
        assert_eq!(meaning(&catalog, "Wavefronts"), derived("SQ_WAVES"));
    }
    assert_error(from_file("\n#include \"my_metrics.xml\"", "gfx90a"), "m.xml:2: cannot include");

    let folder = tempfile::tempdir().unwrap();
    let installed = folder.path().join("metrics.xml");
    assert_error(Definitions::load(Some(&installed)), "metrics.xml: No such file");
    std::fs::write(&installed, own).unwrap();
    let catalog = from_file(format!("#include \"{}\"", installed.display()), "gfx90a").unwrap();
    assert_eq!(meaning(&catalog, "Twice"), derived("2*SQ_WAVES"));
}

#[test]
fn a_file_can_build_on_the_sections_of_amds_absent_files() {
    let file = "#include \"metrics.xml\"
        <gfx90a_expr base=gfx9_expr><metric name=M expr=1/></gfx90a_expr>
        <gfx940><metric name=M expr=2/></gfx940>
        <gfx11_expr><metric name=M expr=3/></gfx11_expr>";
    for (architecture, expected) in
        [("gfx90a", derived("1")), ("gfx942", derived("2")), ("gfx1100", derived("3")), ("gfx908", None)]
    {
        assert_eq!(meaning(&from_file(file, architecture).unwrap(), "M"), expected, "{architecture}");
    }
    assert_error(from_file(format!("{file}<gfx908 base=mine/>"), "gfx90a"), "no section `mine`");
}

#[test]
fn mistakes_name_their_line() {
    for (content, expected) in [
        ("\n<metric name=A expr=1/>", "m.xml:2: a metric must be inside a section"),
        ("<global>\n\n<metric name=A/>", "m.xml:3: `A` needs either expr, or block and event"),
        ("<global><metric name=A block=SQ event=x/>", "event `x` is not a decimal number"),
        ("<global><metric name=A expr=B + C/>", "quote a value that has spaces"),
        ("<global><metric name=\"A,B\" expr=1/>", "needs a name"),
        ("<global>\n<metric name=\"A expr=1/>\n\n", "m.xml:2: a quoted value is never closed"),
        ("<global><metric name=A expr=1/>\n<metric name=A expr=2/>", "m.xml:2: `A` was defined differently at"),
        ("<global>", "<global> is never closed"),
        ("<global></gfx9>", "</gfx9> closes nothing"),
        ("<gfx90a base=x/>", "no section `x`"),
        ("<gfx90a base=x/><x base=gfx90a/>", "cycle: gfx90a -> x -> gfx90a"),
        ("\n<globl><metric name=A expr=1/></globl>", "m.xml:2: no GPU uses <globl>"),
        ("#include the rest later\n#include <b.xml>", "m.xml:2: write an include as #include \"file\""),
        ("#include b.xml", "m.xml:1: write an include as"),
        ("#INCLUDE \"b.xml\"", "m.xml:1: write an include as"),
        ("pmc: SQ_WAVES", "found `p`, expected `<`"),
    ] {
        for content in ways_to_save(content) {
            assert_error(from_file(content, "gfx90a"), expected);
        }
    }
    let unmarked_utf16: Vec<u8> = FILE.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_error(from_file(unmarked_utf16, "gfx90a"), "m.xml:1: found a zero byte; save the file as UTF-8");
    assert_error(from_file(vec![b' '; MAX_METRICS_BYTES as usize + 1], "gfx90a"), "exceeds the limit");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_damaged_file_is_read_or_blamed(at in 0..FILE.len(), cut in 0..20usize, inserted in "[<>/\"'=#\\\\ é\n]{0,3}") {
        let damaged = format!("{}{inserted}{}", &FILE[..at], &FILE[FILE.len().min(at + cut)..]);
        if let Err(error) = from_file(damaged, "gfx90a") {
            prop_assert!(error.to_string().contains("m.xml:"), "{error}");
        }
    }
}
