use conclave_engine::answers;

#[test]
fn ideas_are_found_however_a_model_lays_them_out() {
    for answer in [
        "IDEA: Batch reads\nWhy.\nIDEA: Cache plans\n",
        "### Doubts\n1. Is it CPU?\n\n### Ideas\n1. **IDEA: Batch reads**\n   Why.\n\n#### Idea 2 – Cache plans\n\n### Drop\n- Tuning",
        "**Doubts**\n1. Is it CPU?\n\n**Untried ideas**\n1. **Batch reads**\n   Why.\n2) Cache plans\n\n**Drop**\n1. Tuning",
        "1. Batch reads\r\nWhy.\r\n2. Cache plans\r\n",
    ] {
        let expected = [("Batch reads".to_owned(), "Why.".to_owned()), ("Cache plans".into(), String::new())];
        assert_eq!(answers::ideas(answer), expected, "{answer}");
    }
    assert_eq!(answers::ideas("I have no idea."), []);
}

#[test]
fn a_deans_plain_words_and_data_are_no_commands() {
    for answer in ["Nothing to \"do\" now.", "The figures:\n```json\n{\"wins\": 2}\n```"] {
        assert_eq!(conclave_engine::orders::read(answer).unwrap().words, answer);
    }
}

#[test]
fn a_verdict_may_have_marks_around_its_words_but_not_in_them() {
    let approves = |line| conclave_engine::answers::review(line).0 == conclave_protocol::ReviewVerdict::Approve;
    assert!(["**VERDICT: APPROVE**", "**VERDICT:** `APPROVE`"].into_iter().all(approves));
    assert!(!["VERDICT: APPRO`VE", "VERDICT: APPROVE: no"].into_iter().any(approves));
}
