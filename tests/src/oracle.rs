//! Compares a trace with the simulated device's own log.

use std::collections::{BTreeMap, HashMap};

use crate::{Row, Table};

const START_TOLERANCE_NS: u64 = 200_000;

/// Checks that `results` is in dispatch order and has the log's dispatches one for one: each queue's in the
/// same order, with the same GPU, kernel and sizes, durations within 100 ns + 0.2% and starts within 200 µs.
/// Returns each row with its line of the log.
#[track_caller]
pub fn assert_rows_equal_log<'a>(results: &'a Table, log: &'a Table) -> Vec<(Row<'a>, Row<'a>)> {
    assert!(!log.is_empty(), "the device ran nothing");
    assert_eq!(results.len(), log.len(), "rows against the device's dispatches");
    assert!(results.numbers("Dispatch_ID").is_sorted_by(|a, b| a < b), "rows are not in dispatch order");
    let mut logged = by_queue(log, "node", "queue");
    logged.iter_mut().for_each(|queue| queue.sort_by_cached_key(|row| row.number("packet")));
    let (mut names, mut pairs) = (HashMap::new(), Vec::new());
    for rows in by_queue(results, "GPU_ID", "Queue_ID") {
        // The driver numbers queues its own way.
        let distance = |queue: &Vec<Row>| {
            let differs = queue.len() != rows.len() || queue[0].text("node") != rows[0].text("GPU_ID");
            let apart = |index: usize| {
                Some(queue.get(index)?.number("start_ns").abs_diff(rows[index].number("Start_Timestamp")))
            };
            (differs, (0..rows.len().min(8)).filter_map(apart).sum::<u64>())
        };
        let nearest = (0..logged.len()).min_by_key(|&index| distance(&logged[index])).expect("a queue too many");
        let seen = logged.swap_remove(nearest);
        assert_eq!(rows.len(), seen.len(), "dispatches on queue {}", rows[0].text("Queue_ID"));
        for (row, seen) in rows.into_iter().zip(seen) {
            let name = *names.entry(seen.kernel()).or_insert_with(|| checked_name(row.kernel(), seen.kernel()));
            assert!(row.kernel() == name && agrees(row, seen), "{row:?}\nis not\n{seen:?}");
            pairs.push((row, seen));
        }
    }
    pairs
}

fn by_queue<'a>(table: &'a Table, gpu: &str, queue: &str) -> Vec<Vec<Row<'a>>> {
    let mut queues = BTreeMap::<_, Vec<_>>::new();
    table.rows().for_each(|row| queues.entry((row.text(gpu), row.text(queue))).or_default().push(row));
    queues.into_values().collect()
}

fn agrees(row: Row<'_>, seen: Row<'_>) -> bool {
    let same = [("GPU_ID", "node"), ("Grid_Size", "grid"), ("Workgroup_Size", "workgroup")];
    let duration = seen.number("end_ns") - seen.number("start_ns");
    same.iter().all(|(ours, theirs)| row.text(ours) == seen.text(theirs))
        && row.number("Start_Timestamp").abs_diff(seen.number("start_ns")) <= START_TOLERANCE_NS
        && row.duration().abs_diff(duration) <= 100 + duration / 500
}

/// Checks that `name` is `symbol` itself, or that its function is the one that `symbol` spells.
fn checked_name<'a>(name: &'a str, symbol: &str) -> &'a str {
    let plain = name.replace("(anonymous namespace)", "");
    let function = plain.split(['<', '(']).next().unwrap().rsplit([' ', ':']).next().unwrap();
    assert!(name == symbol || symbol.contains(&format!("{}{function}", function.len())), "{name} is not {symbol}");
    name
}
