-- Times are nanoseconds of CLOCK_BOOTTIME. Columns that end in `_id` refer to `texts`.
PRAGMA user_version = 1;

CREATE TABLE metadata (name TEXT, value TEXT);
CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE gpus (
    id INTEGER PRIMARY KEY, ordinal INTEGER, architecture TEXT, product TEXT, identity TEXT,
    compute_units INTEGER, xccs INTEGER
);
CREATE TABLE kernel_symbols (
    id INTEGER PRIMARY KEY, name TEXT, full_name TEXT, symbol TEXT,
    arch_vgprs INTEGER, accum_vgprs INTEGER, sgprs INTEGER, wave_size INTEGER
);
-- An unfinished dispatch has no times, and one with bad times has no duration.
-- One of a graph launch has no `graph_node` if it matches none, and the caveat "unsure node" if it may be another.
CREATE TABLE dispatches (
    id INTEGER PRIMARY KEY, kernel INTEGER, label_id INTEGER, gpu INTEGER, queue INTEGER, thread INTEGER,
    grid INTEGER, workgroup INTEGER, lds_bytes INTEGER, scratch_bytes INTEGER, correlation INTEGER,
    graph_launch INTEGER, graph_node INTEGER, start INTEGER, end INTEGER, duration INTEGER, caveats TEXT
);
CREATE TABLE counter_names (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE counter_values (dispatch INTEGER, xcc INTEGER, counter INTEGER, value REAL);
CREATE TABLE call_records (
    api TEXT, function_id INTEGER, thread INTEGER, start INTEGER, end INTEGER, correlation INTEGER
);
CREATE TABLE activity_records (
    api TEXT, kind TEXT, operation_id INTEGER, kernel_name_id INTEGER, label_id INTEGER, direction TEXT,
    bytes INTEGER, gpu INTEGER, queue INTEGER, thread INTEGER, start INTEGER, end INTEGER, correlation INTEGER
);
-- A range that was never closed has no end.
CREATE TABLE markers (kind TEXT, message TEXT, thread INTEGER, range INTEGER, start INTEGER, end INTEGER);

CREATE VIEW kernels AS
SELECT d.id, coalesce(k.name, 'Unknown Kernel!') AS name, l.text AS label, k.full_name, k.symbol,
    start, end, duration, gpu, queue, thread, grid, workgroup, lds_bytes, scratch_bytes,
    arch_vgprs, accum_vgprs, sgprs, wave_size, correlation, graph_launch, graph_node, caveats
FROM dispatches d LEFT JOIN kernel_symbols k ON k.id = d.kernel LEFT JOIN texts l ON l.id = d.label_id;

CREATE VIEW top_kernels AS
SELECT name, label, count(*) AS calls, sum(duration) AS total_duration, avg(duration) AS average,
    100.0 * sum(duration) / (SELECT sum(duration) FROM dispatches) AS percentage
FROM kernels WHERE start IS NOT NULL GROUP BY name, label ORDER BY total_duration DESC;

CREATE VIEW counters AS
SELECT dispatch, k.name AS kernel, k.label, xcc, n.name, value
FROM counter_values JOIN counter_names n ON n.id = counter JOIN kernels k ON k.id = dispatch;

CREATE VIEW calls AS
SELECT api, text AS name, thread, start, end, max(end - start, 0) AS duration, correlation
FROM call_records LEFT JOIN texts ON texts.id = function_id;

CREATE VIEW activities AS
SELECT api, kind, o.text AS operation, k.text AS kernel, l.text AS label, direction, bytes, gpu, queue, thread,
    start, end, max(end - start, 0) AS duration, correlation
FROM activity_records LEFT JOIN texts o ON o.id = operation_id LEFT JOIN texts k ON k.id = kernel_name_id
    LEFT JOIN texts l ON l.id = label_id;

CREATE VIEW memory_copies AS
SELECT api, operation, direction, bytes, gpu, queue, thread, start, end, duration, correlation
FROM activities WHERE kind = 'copy';
