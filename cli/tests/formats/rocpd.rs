//! The rocpd database.

use rocprof_records::{Api, Submitted, Traced};
use rocprof_test_traces::{Stream, every_kind};
use serde_json::{Value, json};

use crate::support::{Folder, counted, record, sql};

/// As rocprofv3 has them, between `id, guid` and `extdata`.
#[rustfmt::skip]
const TABLES: [(&str, &str); 17] = [
    ("info_process", "nid,ppid,pid,init,fini,start,end,command,environment"),
    ("info_thread", "nid,ppid,pid,tid,name,start,end"),
    ("info_agent", "nid,pid,type,absolute_index,logical_index,type_index,uuid,name,model_name,vendor_name,product_name,user_name"),
    ("info_queue", "nid,pid,name"),
    ("info_stream", "nid,pid,name"),
    ("info_pmc", "nid,pid,agent_id,target_arch,event_code,instance_id,name,symbol,description,long_description,component,units,value_type,block,expression,is_constant,is_derived"),
    ("info_code_object", "nid,pid,agent_id,uri,load_base,load_size,load_delta,storage_type"),
    ("info_kernel_symbol", "nid,pid,code_object_id,kernel_name,display_name,kernel_object,kernarg_segment_size,kernarg_segment_alignment,group_segment_size,private_segment_size,sgpr_count,arch_vgpr_count,accum_vgpr_count"),
    ("track", "nid,pid,tid,name_id"),
    ("sample", "track_id,timestamp,event_id"),
    ("event", "category_id,stack_id,parent_stack_id,correlation_id,call_stack,line_info"),
    ("arg", "event_id,position,type,name,value"),
    ("pmc_event", "event_id,pmc_id,value"),
    ("region", "nid,pid,tid,start,end,name_id,event_id"),
    ("kernel_dispatch", "nid,pid,tid,agent_id,kernel_id,dispatch_id,queue_id,stream_id,start,end,private_segment_size,group_segment_size,workgroup_size_x,workgroup_size_y,workgroup_size_z,grid_size_x,grid_size_y,grid_size_z,region_name_id,event_id"),
    ("memory_copy", "nid,pid,tid,start,end,name_id,dst_agent_id,dst_address,src_agent_id,src_address,size,queue_id,stream_id,region_name_id,event_id"),
    ("memory_allocate", "nid,pid,tid,agent_id,type,level,start,end,address,size,queue_id,stream_id,event_id"),
];
/// Whole.
#[rustfmt::skip]
const VIEWS: [(&str, &str); 9] = [
    ("rocpd_metadata", "id,tag,value"),
    ("rocpd_string", "id,guid,string"),
    ("rocpd_info_node", "id,guid,hash,machine_id,system_name,hostname,release,version,hardware_name,domain_name"),
    ("kernels", "id,guid,tid,category,region,name,nid,pid,agent_abs_index,agent_log_index,agent_type_index,agent_type,code_object_id,kernel_id,dispatch_id,stream_id,queue_id,queue,stream,start,end,duration,grid_x,grid_y,grid_z,workgroup_x,workgroup_y,workgroup_z,lds_size,scratch_size,vgpr_count,accum_vgpr_count,sgpr_count,static_lds_size,static_scratch_size,stack_id,parent_stack_id,corr_id"),
    ("top", "name,total_calls,total_duration,average,percentage"),
    ("regions_and_samples", "id,guid,category,name,nid,pid,tid,start,end,duration,event_id,stack_id,parent_stack_id,corr_id,extdata,call_stack,line_info"),
    ("counters_collection", "id,guid,dispatch_id,kernel_id,event_id,correlation_id,stack_id,parent_stack_id,pid,tid,agent_id,agent_abs_index,agent_log_index,agent_type_index,agent_type,queue_id,grid_size_x,grid_size_y,grid_size_z,grid_size,kernel_name,kernel_region,workgroup_size_x,workgroup_size_y,workgroup_size_z,workgroup_size,lds_block_size,scratch_size,vgpr_count,accum_vgpr_count,sgpr_count,counter_name,counter_symbol,component,description,block,expression,value_type,counter_id,value,start,end,is_constant,is_derived,duration,category,nid,extdata,code_object_id"),
    ("pmc_events", "id,guid,pmc_id,event_id,category,name,nid,pid,dispatch_id,start,end,duration,counter_name,counter_value"),
    ("memory_copies", "id,guid,category,nid,pid,tid,start,end,duration,name,region_name,stream_id,queue_id,stream_name,queue_name,size,dst_device,dst_agent_abs_index,dst_agent_log_index,dst_agent_type_index,dst_agent_type,dst_address,src_device,src_agent_abs_index,src_agent_log_index,src_agent_type_index,src_agent_type,src_address,stack_id,parent_stack_id,corr_id"),
];

fn database(words: &[u64]) -> impl Fn(&str) -> Value + use<> {
    let folder = Folder::with("rocpd", words);
    move |query| sql(&folder.path("run_42_rocpd.db"), query)
}

#[test]
fn the_schema_is_rocprofv3s() {
    let query = database(&every_kind());
    let columns =
        |name: &str| query(&format!("SELECT group_concat(name) FROM pragma_table_info('{name}')"))[0][0].take();
    for (table, expected) in TABLES {
        assert_eq!(columns(&format!("rocpd_{table}")), format!("id,guid,{expected},extdata"));
    }
    for (view, expected) in VIEWS {
        assert_eq!(columns(view), expected);
    }
    let facts = query("SELECT tag, value FROM rocpd_metadata LIMIT 3");
    let guid = facts[2][1].as_str().unwrap();
    let suffix = format!("_{}", guid.replace('-', "_"));
    assert_eq!(facts, json!([["schema_version", "3"], ["uuid", suffix], ["guid", guid]]));
    assert_eq!((guid.split('-').map(str::len).collect(), &guid[14..15]), (vec![8, 4, 4, 4, 12], "7"));
    assert_eq!(
        query(&format!("SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name GLOB 'rocpd_*{suffix}'")),
        json!([[20]])
    );
    assert_eq!(query("SELECT DISTINCT guid FROM rocpd_event"), json!([[guid]]));
    assert_eq!(query("PRAGMA foreign_key_check"), json!([]));
    for view in query("SELECT name FROM sqlite_master WHERE type = 'view'").as_array().unwrap() {
        query(&format!("SELECT * FROM {}", view[0].as_str().unwrap()));
    }
}

#[test]
fn the_views_hold_every_kind_of_record() {
    let query = database(&every_kind());
    assert_eq!(
        query(
            "SELECT dispatch_id, name, region, start, duration, grid_y, lds_size, sgpr_count, queue, stack_id FROM kernels LIMIT 2"
        ),
        json!([
            [1, "void ns::f<int>(int)", "axpy", 2000, 500, 8, 500, 16, "Queue 1", 1],
            [2, "g()", "", 4000, 400, 8, 500, 16, "Queue 1", 3]
        ])
    );
    assert_eq!(
        query("SELECT name, total_calls, total_duration, average, round(percentage) FROM top_kernels LIMIT 1"),
        json!([["g()", 3, 0.801, 0.267, 62.0]])
    );
    assert_eq!(
        query("SELECT r.category, r.name, count(*) FROM regions r JOIN kernels USING (stack_id) GROUP BY 2"),
        json!([["HIP_RUNTIME_API_EXT", "hipGraphLaunch", 3], ["HIP_RUNTIME_API_EXT", "hipLaunchKernel", 1]])
    );
    // HIP and HSA both reported this copy.
    assert_eq!(
        query("SELECT name, size, duration, src_agent_type, dst_device FROM memory_copies"),
        json!([["MEMORY_COPY_HOST_TO_DEVICE", 4096, 200, "CPU", "gfx90a"]])
    );
    assert_eq!(
        query(
            "SELECT extdata ->> 'message', name, start, end FROM regions_and_samples WHERE category LIKE 'MARKER%' ORDER BY 1"
        ),
        json!([
            ["a", "roctxProcessRangeA", 910, 5600],
            ["b", "roctxProcessRangeA", 920, 5700],
            ["inner", "roctxThreadRangeA", 900, 3600],
            ["step", "roctxThreadRangeA", 900, 5800],
            ["x", "MARKER_CORE_RANGE_API", 5800, 5800]
        ])
    );
    assert_eq!(query("SELECT hostname, pid, command FROM processes"), json!([["node", 42, "./app -n"]]));
    assert_eq!(query("SELECT environment FROM rocpd_info_process"), json!([["{}"]]));
    assert_eq!(
        query("SELECT value FROM rocpd_metadata WHERE tag IN ('simulated', 'complete')"),
        json!([["mi210"], ["false"]])
    );
}

#[test]
fn a_counter_is_described_and_has_one_value_for_the_whole_gpu() {
    for per_xcc in [false, true] {
        assert_eq!(
            database(&counted(per_xcc))(
                "SELECT dispatch_id, counter_name, value, block, expression, is_derived, description FROM counters_collection"
            ),
            json!([
                [1, "SQ_WAVES", 4.0, "SQ", "", 0, "Waves launched"],
                [1, "VALUInsts", 15.0, "", "SQ_INSTS_VALU/SQ_WAVES", 1, "Vector ALU instructions per wave"]
            ])
        );
    }
}

#[test]
fn kernels_that_only_an_apis_table_shows_are_there_too_and_names_stay_text() {
    const NAME: &str = "k'); DROP TABLE \"x\"; --";
    let mut stream = Stream::new(Traced::HIP_ACTIVITY);
    let (launch, label) = (stream.launch(NAME), stream.text(NAME));
    let query = database(&stream.run(Submitted { api: Api::HIP, label, ..launch }, 10, 30).end());
    assert_eq!(query("SELECT name, region, duration FROM kernels"), json!([[NAME, NAME, 20]]));
}

#[test]
fn rows_survive_whole_batches_and_what_was_flushed_survives_the_collector() {
    let mut stream = Stream::new(Traced::KERNELS);
    (1..=1000).for_each(|n| _ = stream.kernel(["a", "b", "c"][n as usize % 3], 10_000 * n, 10_001 * n));
    let (folder, check) = (Folder::new(), "SELECT count(*), sum(duration = dispatch_id), sum(stack_id) FROM kernels");
    let settings = folder.settings("rocpd");
    let mut recording = record(&settings, &stream.words);
    recording.flush();
    std::fs::copy(folder.path("run_42_rocpd.db"), folder.path("copy.db")).unwrap();
    assert_eq!(sql(&folder.path("copy.db"), check), json!([[1000, 1000, 500_500]]));
    assert_eq!(database(&stream.end())(check), json!([[1000, 1000, 500_500]]));
}
