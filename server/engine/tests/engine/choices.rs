//! Patterns made from one run's output must read the next run's.

use conclave_engine::{choices::choices, reading};
use conclave_protocol::{Better, Comparison, Pair};

#[track_caller]
fn check(output: &str, clicked: &str, next_output: &str, expected: Option<f64>) -> (String, Better) {
    let choice = choices(output, 0).into_iter().find(|it| &output[it.range.clone()] == clicked).unwrap();
    let read = reading::number(&reading::pattern(&choice.pattern).unwrap(), next_output);
    assert_eq!(read.ok(), expected, "{}", choice.pattern);
    (choice.unit, choice.better)
}

#[test]
fn a_clicked_number_is_found_again_in_the_next_run() {
    assert_eq!(
        check("p50=12.1 p95=68.2 ms", "68.2", "p50=9 p95=101.25 ms", Some(101.25)),
        ("ms".into(), Better::Lower)
    );
    assert_eq!(
        check("did 10 at  512 req/s", "512", "did 9 at 1024 req/s", Some(1024.0)),
        ("req/s".into(), Better::Higher)
    );
    check(
        "BenchmarkA-8  100  52 ns/op\nBenchmarkB-8  300  17 ns/op",
        "17",
        "BenchmarkA-2 1 5 ns/op\nBenchmarkB-2 70 9.5 ns/op",
        Some(9.5),
    );
    check("read\n  mean: 1.5\nwrite\n  mean: 2.5\n", "2.5", "read\n  mean: 3\nwrite\n  mean: 4\n", Some(4.0));
    check("0.25\r\n", "0.25", "1e-3\r\n", Some(0.001));
    check("größe (min): -3", "-3", "größe (min): 7", Some(7.0));
}

#[test]
fn a_change_of_unit_is_an_error_and_not_a_gain() {
    check("took 980 ms", "980", "took 1.02 s", None);
}

#[test]
fn a_number_that_cannot_be_told_from_another_is_not_offered() {
    assert_eq!(choices("run\ntime 5\nrun\ntime 6\ntotal 1,250", 0), []);
}

#[test]
fn the_interval_of_a_gain_leaves_out_the_pairs_that_the_sign_test_allows() {
    let of = |count: u32| {
        let pairs = (1..=count).map(|gain| Pair { base: 100.0, candidate: f64::from(100 - gain) }).collect();
        Comparison { pairs, before: 100.0, after: f64::from(100 - count / 2), ..Comparison::default() }.interval()
    };
    assert_eq!(
        [of(0), of(5), of(6), of(14), of(40)],
        [None, None, Some((-0.06, -0.01)), Some((-0.12, -0.03)), Some((-0.27, -0.14))]
    );
}
