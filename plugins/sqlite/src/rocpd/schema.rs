//! Version 3 of rocpd's tables. Names, types and constraints are those of AMD's rocprofiler-sdk, and so is the order of
//! the columns, since readers unite files by position.

/// In the order of [`TABLES`].
#[derive(Clone, Copy)]
pub enum Table {
    Metadata,
    String,
    Node,
    Process,
    Thread,
    Agent,
    Queue,
    Stream,
    Counter,
    CodeObject,
    Symbol,
    Track,
    Event,
    CounterValue,
    Region,
    Sample,
    Dispatch,
    Copy,
    Allocation,
    Argument,
}

/// Each table's name, and its columns after `id`, with the abbreviations of [`WORDS`]. A plain name is an integer.
pub const TABLES: [(&str, &str); 20] = [
    ("metadata", "tag TEXT!; value TEXT!"),
    ("string", "GUID; string TEXT! UNIQUE ON CONFLICT ABORT"),
    (
        "info_node",
        "GUID; hash BIGINT! UNIQUE; machine_id TEXT! UNIQUE; system_name TEXT; hostname TEXT; release TEXT; \
         version TEXT; hardware_name TEXT; domain_name TEXT",
    ),
    (
        "info_process",
        "GUID; nid!; ppid; pid!; init BIGINT; fini BIGINT; start BIGINT; end BIGINT; command TEXT; environment JSON!; EXTRA",
    ),
    ("info_thread", "GUID; nid!; ppid; pid!; tid!; name TEXT; start BIGINT; end BIGINT; EXTRA"),
    (
        "info_agent",
        "OWNER; type TEXT CHECK (type IN ('CPU', 'GPU')); absolute_index; logical_index; type_index; uuid; name TEXT; \
         model_name TEXT; vendor_name TEXT; product_name TEXT; user_name TEXT; EXTRA",
    ),
    ("info_queue", "OWNER; name TEXT; EXTRA"),
    ("info_stream", "OWNER; name TEXT; EXTRA"),
    (
        "info_pmc",
        "OWNER; agent_id; target_arch TEXT CHECK (target_arch IN ('CPU', 'GPU')); event_code INT; instance_id; \
         name TEXT!; symbol TEXT!; description TEXT; long_description TEXT DEFAULT \"\"; component TEXT; \
         units TEXT DEFAULT \"\"; value_type TEXT CHECK (value_type IN ('ABS', 'ACCUM', 'RELATIVE')); block TEXT; \
         expression TEXT; is_constant; is_derived; EXTRA",
    ),
    (
        "info_code_object",
        "OWNER; agent_id; uri TEXT; load_base BIGINT; load_size BIGINT; load_delta BIGINT; \
         storage_type TEXT CHECK (storage_type IN ('FILE', 'MEMORY')); EXTRA",
    ),
    (
        "info_kernel_symbol",
        "OWNER; code_object_id!; kernel_name TEXT; display_name TEXT; kernel_object; kernarg_segment_size; \
         kernarg_segment_alignment; group_segment_size; private_segment_size; sgpr_count; arch_vgpr_count; \
         accum_vgpr_count; EXTRA",
    ),
    ("track", "GUID; nid!; pid; tid; name_id; EXTRA"),
    ("event", "GUID; category_id; stack_id; parent_stack_id; correlation_id; call_stack JSON!; line_info JSON!; EXTRA"),
    ("pmc_event", "GUID; event_id; pmc_id!; value REAL DEFAULT 0.0; extdata JSON"),
    ("region", "OWNER; tid!; TIMES; name_id!; event_id; EXTRA"),
    ("sample", "GUID; track_id!; timestamp BIGINT!; event_id; EXTRA"),
    (
        "kernel_dispatch",
        "OWNER; tid; agent_id!; kernel_id!; dispatch_id!; queue_id!; stream_id!; TIMES; private_segment_size; \
         group_segment_size; workgroup_size_x!; workgroup_size_y!; workgroup_size_z!; grid_size_x!; grid_size_y!; \
         grid_size_z!; region_name_id; event_id; EXTRA",
    ),
    (
        "memory_copy",
        "OWNER; tid; TIMES; name_id!; dst_agent_id; dst_address; src_agent_id; src_address; size!; queue_id; stream_id; \
         region_name_id; event_id; EXTRA",
    ),
    (
        "memory_allocate",
        "OWNER; tid; agent_id; type TEXT CHECK (type IN ('ALLOC', 'FREE', 'REALLOC', 'RECLAIM')); \
         level TEXT CHECK (level IN ('REAL', 'VIRTUAL', 'SCRATCH')); TIMES; address; size!; queue_id; stream_id; \
         event_id; EXTRA",
    ),
    ("arg", "GUID; event_id!; position!; type TEXT!; name TEXT!; value TEXT; EXTRA"),
];

/// Replaced in this order. Besides, `!` is `NOT NULL`, and `GUID` is the column that holds the file's.
const WORDS: [(&str, &str); 4] = [
    ("OWNER", "GUID; nid!; pid!"),
    ("TIMES", "start BIGINT!; end BIGINT!"),
    ("EXTRA", "extdata JSON!"),
    ("JSON", "JSONB DEFAULT \"{}\""),
];

/// The table that a column refers to, unless it is in that table itself.
fn referred_to_by(column: &str) -> Option<&'static str> {
    Some(match column {
        "nid" => "info_node",
        "pid" => "info_process",
        "tid" => "info_thread",
        "agent_id" | "dst_agent_id" | "src_agent_id" => "info_agent",
        "queue_id" => "info_queue",
        "stream_id" => "info_stream",
        "pmc_id" => "info_pmc",
        "code_object_id" => "info_code_object",
        "kernel_id" => "info_kernel_symbol",
        "name_id" | "region_name_id" | "category_id" => "string",
        "track_id" => "track",
        "event_id" => "event",
        _ => return None,
    })
}

/// What ends the name of each table.
pub fn suffix(guid: &str) -> String {
    format!("_{}", guid.replace('-', "_"))
}

/// Every table, a view that gives it a fixed name, and the views that people query.
pub fn statements(guid: &str) -> String {
    let (suffix, mut statements) = (suffix(guid), String::new());
    for (table, columns) in TABLES {
        let columns = WORDS.iter().fold(columns.to_owned(), |text, (word, meaning)| text.replace(word, meaning));
        let mut parts = vec!["\"id\" INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT".to_owned()];
        let mut references = Vec::new();
        for column in columns.replace("GUID", &format!("guid TEXT DEFAULT \"{guid}\"!")).split("; ") {
            let (name, rest) = column.split_at(column.find([' ', '!']).unwrap_or(column.len()));
            let plain_type = if rest.starts_with(' ') { "" } else { " INTEGER" };
            parts.push(format!("\"{name}\"{plain_type}{}", rest.replace('!', " NOT NULL")));
            let refer = |other| format!("FOREIGN KEY ({name}) REFERENCES rocpd_{other}{suffix} (id) ON UPDATE CASCADE");
            references.extend(referred_to_by(name).filter(|other| *other != table).map(refer));
        }
        parts.extend(references);
        statements += &format!("CREATE TABLE rocpd_{table}{suffix} (\n    {}\n);\n", parts.join(",\n    "));
        statements += &format!("CREATE VIEW rocpd_{table} AS SELECT * FROM rocpd_{table}{suffix};\n");
    }
    statements + include_str!("views.sql")
}
