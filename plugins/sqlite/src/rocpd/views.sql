-- The views of rocpd, with the names and columns that AMD's rocprofiler-sdk gives them. A file holds one process, and
-- the row of a process or thread has its number as its id, so neither they nor `guid` take part in a join.

CREATE VIEW processes AS
SELECT nid, machine_id, system_name, hostname, release AS system_release, version AS system_version, p.guid, ppid, pid,
    init, start, "end", fini, command
FROM rocpd_info_process p JOIN rocpd_info_node n ON n.id = nid;

CREATE VIEW threads AS
SELECT p.nid, machine_id, system_name, hostname, system_release, system_version, p.guid, p.ppid, p.pid, tid, t.start,
    t."end", name
FROM rocpd_info_thread t JOIN processes p USING (pid);

CREATE VIEW code_objects AS
SELECT c.id, c.guid, c.nid, c.pid, absolute_index AS agent_abs_index, uri, load_base, load_size, load_delta,
    storage_type AS storage_type_str, json_extract(c.extdata, '$.size') AS code_object_size,
    json_extract(c.extdata, '$.storage_type') AS storage_type, json_extract(c.extdata, '$.memory_base') AS memory_base,
    json_extract(c.extdata, '$.memory_size') AS memory_size
FROM rocpd_info_code_object c JOIN rocpd_info_agent a ON a.id = agent_id;

CREATE VIEW kernel_symbols AS
SELECT id, guid, nid, pid, code_object_id, kernel_name, display_name, kernel_object, kernarg_segment_size,
    kernarg_segment_alignment, group_segment_size, private_segment_size, sgpr_count, arch_vgpr_count, accum_vgpr_count,
    json_extract(extdata, '$.size') AS kernel_symbol_size, id AS kernel_id,
    json_extract(extdata, '$.kernel_code_entry_byte_offset') AS kernel_code_entry_byte_offset,
    json_extract(extdata, '$.formatted_kernel_name') AS formatted_kernel_name,
    json_extract(extdata, '$.demangled_kernel_name') AS demangled_kernel_name,
    json_extract(extdata, '$.truncated_kernel_name') AS truncated_kernel_name,
    json_extract(extdata, '$.kernel_address.handle') AS kernel_address
FROM rocpd_info_kernel_symbol;

-- Calls, ranges and marks

CREATE VIEW regions AS
SELECT r.id, r.guid, c.string AS category, n.string AS name, nid, pid, tid, start, "end", "end" - start AS duration,
    event_id, stack_id, parent_stack_id, correlation_id AS corr_id, e.extdata, call_stack, line_info
FROM rocpd_region r JOIN rocpd_event e ON e.id = event_id JOIN rocpd_string c ON c.id = category_id
    JOIN rocpd_string n ON n.id = name_id;

CREATE VIEW samples AS
SELECT s.id, s.guid, c.string AS category, n.string AS name, nid, pid, tid, timestamp, event_id, stack_id,
    parent_stack_id, correlation_id AS corr_id, e.extdata, call_stack, line_info
FROM rocpd_sample s JOIN rocpd_track t ON t.id = track_id JOIN rocpd_event e ON e.id = event_id
    JOIN rocpd_string c ON c.id = category_id JOIN rocpd_string n ON n.id = name_id;

CREATE VIEW sample_regions AS
SELECT id, guid, category, name, nid, pid, tid, timestamp AS start, timestamp AS "END", 0 AS duration, event_id,
    stack_id, parent_stack_id, corr_id, extdata, call_stack, line_info
FROM samples;

CREATE VIEW regions_and_samples AS SELECT * FROM regions UNION ALL SELECT * FROM sample_regions;

CREATE VIEW region_args AS
SELECT r.id, r.guid, nid, pid, type, name, value FROM rocpd_region r JOIN rocpd_arg USING (event_id);

CREATE VIEW events_args AS
SELECT event_id, string AS category, stack_id, parent_stack_id, correlation_id, position AS arg_position,
    type AS arg_type, name AS arg_name, value AS arg_value, call_stack, line_info, a.extdata
FROM rocpd_arg a JOIN rocpd_event e ON e.id = event_id JOIN rocpd_string c ON c.id = category_id;

CREATE VIEW stream_args AS
SELECT a.id AS argument_id, event_id, position AS arg_position, type AS arg_type, value AS arg_value, s.id AS stream_id,
    nid, pid, s.name AS stream_name, s.extdata
FROM rocpd_arg a JOIN rocpd_info_stream s ON s.id = json_extract(a.extdata, '$.stream_id') WHERE a.name = 'stream';

-- Kernels and their counters

CREATE VIEW kernels AS
SELECT d.id, d.guid, tid, 'KERNEL_DISPATCH' AS category, r.string AS region, display_name AS name, d.nid, d.pid,
    absolute_index AS agent_abs_index, logical_index AS agent_log_index, type_index AS agent_type_index,
    type AS agent_type, code_object_id, kernel_id, dispatch_id, stream_id, queue_id, q.name AS queue, s.name AS stream,
    start, "end", "end" - start AS duration, grid_size_x AS grid_x, grid_size_y AS grid_y, grid_size_z AS grid_z,
    workgroup_size_x AS workgroup_x, workgroup_size_y AS workgroup_y, workgroup_size_z AS workgroup_z,
    d.group_segment_size AS lds_size, d.private_segment_size AS scratch_size, arch_vgpr_count AS vgpr_count,
    accum_vgpr_count, sgpr_count, k.group_segment_size AS static_lds_size, k.private_segment_size AS static_scratch_size,
    stack_id, parent_stack_id, correlation_id AS corr_id
FROM rocpd_kernel_dispatch d JOIN rocpd_event e ON e.id = event_id JOIN rocpd_info_kernel_symbol k ON k.id = kernel_id
    JOIN rocpd_string r ON r.id = region_name_id LEFT JOIN rocpd_info_agent a ON a.id = agent_id
    JOIN rocpd_info_queue q ON q.id = queue_id JOIN rocpd_info_stream s ON s.id = stream_id;

CREATE VIEW pmc_info AS
SELECT c.id, c.guid, c.nid, c.pid, absolute_index AS agent_abs_index, is_constant, is_derived, c.name, description,
    block, expression
FROM rocpd_info_pmc c JOIN rocpd_info_agent a ON a.id = agent_id;

-- A counter has one row for each dispatch, which holds its sum over all instances.
CREATE VIEW counters_collection AS
SELECT v.id, v.guid, k.dispatch_id, k.kernel_id, v.event_id, corr_id AS correlation_id, stack_id, parent_stack_id, k.pid,
    k.tid, d.agent_id, agent_abs_index, agent_log_index, agent_type_index, agent_type, k.queue_id, grid_size_x,
    grid_size_y, grid_size_z, grid_x * grid_y * grid_z AS grid_size, k.name AS kernel_name, region AS kernel_region,
    workgroup_size_x, workgroup_size_y, workgroup_size_z, workgroup_x * workgroup_y * workgroup_z AS workgroup_size,
    lds_size AS lds_block_size, scratch_size, vgpr_count, accum_vgpr_count, sgpr_count, c.name AS counter_name,
    symbol AS counter_symbol, component, description, block, expression, value_type, pmc_id AS counter_id, value,
    k.start, k."end", is_constant, is_derived, duration, category, k.nid, d.extdata, code_object_id
FROM (SELECT min(id) AS id, guid, event_id, pmc_id, sum(value) AS value FROM rocpd_pmc_event GROUP BY event_id, pmc_id) v
    JOIN rocpd_info_pmc c ON c.id = pmc_id JOIN rocpd_kernel_dispatch d USING (event_id)
    JOIN kernels k ON k.id = d.id;

CREATE VIEW pmc_events AS
SELECT v.id, v.guid, pmc_id, v.event_id, category, k.name, k.nid, k.pid, k.dispatch_id, k.start, k."end", duration,
    c.name AS counter_name, value AS counter_value
FROM rocpd_pmc_event v JOIN rocpd_info_pmc c ON c.id = pmc_id JOIN rocpd_kernel_dispatch d USING (event_id)
    JOIN kernels k ON k.id = d.id;

-- Memory

CREATE VIEW memory_copies AS
SELECT m.id, m.guid, 'MEMORY_COPY' AS category, m.nid, m.pid, tid, start, "end", "end" - start AS duration,
    n.string AS name, r.string AS region_name, stream_id, queue_id, s.name AS stream_name, q.name AS queue_name, size,
    dst.name AS dst_device, dst.absolute_index AS dst_agent_abs_index, dst.logical_index AS dst_agent_log_index,
    dst.type_index AS dst_agent_type_index, dst.type AS dst_agent_type, dst_address,
    src.name AS src_device, src.absolute_index AS src_agent_abs_index, src.logical_index AS src_agent_log_index,
    src.type_index AS src_agent_type_index, src.type AS src_agent_type, src_address,
    stack_id, parent_stack_id, correlation_id AS corr_id
FROM rocpd_memory_copy m JOIN rocpd_event e ON e.id = event_id JOIN rocpd_string n ON n.id = name_id
    LEFT JOIN rocpd_string r ON r.id = region_name_id LEFT JOIN rocpd_info_stream s ON s.id = stream_id
    LEFT JOIN rocpd_info_queue q ON q.id = queue_id LEFT JOIN rocpd_info_agent dst ON dst.id = dst_agent_id
    LEFT JOIN rocpd_info_agent src ON src.id = src_agent_id;

CREATE VIEW memory_allocations AS
SELECT m.id, m.guid, c.string AS category, m.nid, m.pid, tid, start, "end", "end" - start AS duration, m.type, level,
    a.name AS agent_name, absolute_index AS agent_abs_index, logical_index AS agent_log_index,
    type_index AS agent_type_index, a.type AS agent_type, address, size, queue_id, q.name AS queue_name, stream_id,
    s.name AS stream_name, stack_id, parent_stack_id, correlation_id AS corr_id
FROM rocpd_memory_allocate m JOIN rocpd_event e ON e.id = event_id JOIN rocpd_string c ON c.id = category_id
    LEFT JOIN rocpd_info_agent a ON a.id = agent_id LEFT JOIN rocpd_info_queue q ON q.id = queue_id
    LEFT JOIN rocpd_info_stream s ON s.id = stream_id;

CREATE VIEW scratch_memory AS
SELECT id, guid, nid, pid, type AS operation, agent_name, agent_abs_index, agent_log_index, agent_type_index, agent_type,
    queue_id, tid, NULL AS alloc_flags, start, "end", duration, size, address, corr_id AS correlation_id, stack_id,
    parent_stack_id, corr_id, category, '{}' AS event_extdata
FROM memory_allocations WHERE level = 'SCRATCH' ORDER BY start;

-- Summaries, in microseconds

CREATE VIEW top_kernels AS
SELECT name, count(*) AS total_calls, sum(duration) / 1000.0 AS total_duration,
    sum(duration) / count(*) / 1000.0 AS average, 100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM kernels GROUP BY name ORDER BY total_duration DESC;

CREATE VIEW top AS
SELECT name, count(*) AS total_calls, sum(duration) / 1000.0 AS total_duration,
    sum(duration) / count(*) / 1000.0 AS average, 100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM (
    SELECT name, duration FROM kernels UNION ALL SELECT name, duration FROM memory_copies
    UNION ALL SELECT name, duration FROM regions
)
GROUP BY name ORDER BY total_duration DESC;

CREATE VIEW busy AS
WITH
    work AS (
        SELECT agent_id, start, "end" FROM rocpd_kernel_dispatch
        UNION ALL SELECT dst_agent_id, start, "end" FROM rocpd_memory_copy
    ),
    whole AS (SELECT max("end") - min(start) AS WallTime FROM work)
SELECT agent_id, type, sum("end" - start) AS GpuTime, WallTime, 1.0 * sum("end" - start) / WallTime AS Busy
FROM work JOIN rocpd_info_agent a ON a.id = agent_id, whole GROUP BY agent_id;
