//! Settings that arrive through the environment.

use std::env::VarError;

use rocprof_records::Traced;
use rocprof_settings::{Error, PluginChoice, Settings, TracePeriod};

fn from_variables(variables: &[(&str, &str)]) -> Result<Settings, Error> {
    let lookup = |name: &str| variables.iter().find(|v| v.0 == name).map(|v| v.1.into()).ok_or(VarError::NotPresent);
    let mut settings = Settings::from_variables(&lookup)?;
    settings.apply_defaults();
    Ok(settings)
}

#[test]
fn nothing_set_means_a_kernel_trace_on_standard_output() {
    let settings = from_variables(&[("ROCPROFILER_HIP_API_TRACE", "0"), ("OUTPUT_PATH", "")]).unwrap();
    assert_eq!(settings.trace, Traced::KERNELS);
    assert_eq!(settings.output.plugins, [PluginChoice::Cli]);
    assert!(settings.serialize);
}

#[test]
fn tracing_calls_replaces_the_kernel_trace_unless_there_are_counters() {
    let activity = ("ROCPROFILER_HIP_ACTIVITY_TRACE", "1");
    let calls = Traced::HIP_API | Traced::HIP_ACTIVITY;
    assert_eq!(from_variables(&[activity]).unwrap().trace, calls);
    let with_counters = from_variables(&[activity, ("ROCPROFILER_COUNTERS", "pmc : A, B[1]")]).unwrap();
    assert_eq!(with_counters.trace, Traced::KERNELS | calls);
    assert_eq!(with_counters.counters, ["A", "B[1]"]);
}

#[test]
fn settings_survive_the_crossing() {
    let settings = from_variables(&[
        ("OUTPUT_PATH", "out/%rank"),
        ("ROCPROFILER_KERNEL_FILTER", "kernel: a \"b c\""),
        ("ROCPROFILER_PLUGIN_LIB", "libfile_plugin.so.1,perfetto,/opt/mine.so"),
        ("ROCPROFILER_TRACE_PERIOD", "10:20:50"),
    ])
    .unwrap();
    assert_eq!(settings.output.directory, Some(std::env::current_dir().unwrap().join("out/%rank")));
    assert_eq!(settings.filter.kernels, ["a", "b c"]);
    assert_eq!(
        settings.output.plugins,
        [PluginChoice::File { version: 1 }, PluginChoice::Perfetto, PluginChoice::External("/opt/mine.so".into())]
    );
    assert_eq!(settings.trace_period, Some(TracePeriod { delay_ms: 10, length_ms: 20, interval_ms: Some(50) }));
    assert_eq!(Settings::decode(&settings.encode().unwrap()), Ok(settings));
}

#[test]
fn a_plugins_path_is_not_taken_for_a_file_name_of_rocprofv2() {
    for name in ["lib/my_plugin.so", "libmine_plugin.so"] {
        let settings = from_variables(&[("ROCPROFILER_PLUGIN_LIB", name)]).unwrap();
        assert_eq!(settings.output.plugins, [PluginChoice::External(std::env::current_dir().unwrap().join(name))]);
    }
}

#[test]
fn another_version_is_refused() {
    let error = Settings::decode(r#"{"version": 1, "settings": {"trace": {"kernels": true}}}"#).unwrap_err();
    assert!(error.to_string().contains("different releases"));
}

#[test]
fn a_bad_variable_is_named() {
    for variable in [
        ("ROCPROFILER_TRACE_PERIOD", "10"),
        ("ROCPROFILER_TRACE_PERIOD", "0:20:10"),
        ("ROCPROFILER_FLUSH_INTERVAL", "1s"),
        ("ROCPROFILER_PLUGIN_LIB", "libatt_plugin.so"),
        ("ROCPROFILER_PC_SAMPLING", "1"),
    ] {
        assert!(from_variables(&[variable]).unwrap_err().to_string().starts_with(variable.0));
    }
}
