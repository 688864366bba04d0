use conclave_engine::config::parse;

const GOOD: &str = "[conclave]\ngoal = \"Schneller suchen, 検索\"\n\n[measure]\ncommand = \"./bench\"\n\n[[cardinals]]\nname = \"a\"\n";

#[test]
fn a_file_as_windows_saves_it_means_the_same() {
    assert_eq!(parse(&format!("\u{feff}{}", GOOD.replace('\n', "\r\n"))), parse(GOOD));
}

#[test]
fn each_mistake_gets_its_line_cause_and_suggestion() {
    for (old, new, line, cause, suggestion) in [
        ("[measure]", "[mesure]", 4, "unknown key `mesure`", "Did you mean `measure`?"),
        ("command = \"./bench\"", "unit = \"s\"", 4, "has no `command`", "Add `command"),
        ("\"./bench\"", "./bench", 5, "", "double quotes"),
        ("\"./bench\"", "“./bench”", 5, "", "curly quotes"),
        ("\"./bench\"", "\"b\"\nbetter = \"less\"", 6, "unknown value `less`", "lower, higher"),
        ("\"./bench\"", "\"b\"\ntarget = \"50 ms\"", 6, "expected a number", "no unit"),
        ("\"./bench\"", "\"b\"\ntarget = nan", 6, "not a number", "value to reach"),
        ("\"./bench\"", "\"b\"\npattern = \"(\\d+)\"", 6, "escape", "single quotes"),
        ("\"./bench\"", "\"b\"\npattern = '(a'", 6, "unclosed group", "one group"),
        ("\"./bench\"", "\"b\"\nunit = \"MB\"", 6, "not a unit of time", "`pattern`"),
        ("\"./bench\"", "\"b\"\nmargin = \"a bit\"", 6, "such as \"2%\"", "leave it out"),
        ("[[cardinals]]", "[verify]\ngates = \"make test\"\n[[cardinals]]", 8, "expected a sequence", "in brackets"),
        ("[[cardinals]]", "[verify]\ncopy = [\"../x\"]\n[[cardinals]]", 8, "not a file in the repository", "[sandbox]"),
        ("[[cardinals]]", "[budget]\nusd = -5\n[[cardinals]]", 8, "out of range", "above 0"),
        ("[[cardinals]]", "[cardinals]", 7, "expected a sequence", "double brackets"),
        ("\"a\"", "\"My Lane\"", 8, "cannot name a branch", "small letters"),
        ("\"a\"", "\"pope\"", 8, "is taken", "another"),
        ("\"a\"", "\"a\"\n[[cardinals]]\nname = \"a\"", 10, "is taken", "another"),
        ("\"a\"", "\"a\"\nrunner = \"cluade\"", 9, "unknown runner", "Did you mean `claude`?"),
        ("\"a\"", "\"a\"\nrunner = \"custom\"", 9, "needs a `command`", "command = ["),
        ("\"a\"", "\"a\"\nprovider = \"kimi\"", 9, "no provider `kimi`", "[providers.kimi]"),
    ] {
        let error = parse(&GOOD.replace(old, new)).unwrap_err();
        assert!(
            error.line == line && error.cause.contains(cause) && error.suggestion.contains(suggestion),
            "{new}: {error}"
        );
    }
}

#[test]
fn a_budget_in_words_is_a_cap_only_where_it_is_clear() {
    for (words, usd, hours) in [
        ("", 25.0, 24.0),
        ("2 days, $40 of API calls", 40.0, 48.0),
        ("$1,500 and 36h.", 1500.0, 36.0),
        ("90 minutes, 7.50 USD", 7.5, 1.5),
        ("one night, $5.", 5.0, 24.0),
        ("$10 per day for 3 days", 25.0, 72.0),
        ("$5 for tests and $50 for models", 25.0, 24.0),
        ("$2k, 2-3 days", 25.0, 24.0),
        ("1 H100 for 5 nights", 25.0, 24.0),
    ] {
        let cap = parse(&format!("[conclave]\nbudget = \"{words}\"")).unwrap().cap();
        assert_eq!((cap.usd().dollars(), cap.hours()), (usd, hours), "{words}");
    }
    let cap = parse("[conclave]\nbudget = \"$40, 2 days\"\n[budget]\nusd = 5").unwrap().cap();
    assert_eq!((cap.usd().dollars(), cap.hours()), (5.0, 48.0));
}

#[test]
fn a_stray_key_is_ignored_where_conclave_team_ignored_it_unless_it_may_be_a_slip() {
    let with = |more: &str| parse(&format!("{GOOD}{more}")).map(|config| config.ignored).map_err(|error| error.cause);
    assert_eq!(
        with("[wiki]\npage = 1\n[pope]\nphone = 1\nnotify = 'macos'\n[providers.x]\nregion = 'eu'").unwrap(),
        ["wiki", "pope.phone", "providers.x.region"]
    );
    for slip in [
        "[budgets]\nusd = 1",
        "[loop]\nusd = 1",
        "[loop]\nmax_session = 1",
        "[budget]\ndollars = 1",
        "colour = 1",
        "[dean]\ncolour = 1",
    ] {
        assert!(with(slip).unwrap_err().contains("unknown key"), "{slip}");
    }
}

#[test]
fn paths_collide_where_they_could_hold_the_same_file() {
    let collide = |one: &str, other: &str| conclave_engine::scope::collision(&[one.into()], &[other.into()]).is_some();
    for (one, other) in [
        ("src/", "./src/db/a.rs"),
        ("src/*.rs", "src/a.rs"),
        ("**/*.rs", "src/db"),
        ("src/db/*", "src"),
        ("src/**", "src/db/*.py"),
    ] {
        assert!(collide(one, other) && collide(other, one), "{one} {other}");
    }
    for (one, other) in [("src/db", "src/dbx"), ("src/*.rs", "src/a.py"), ("src/*.rs", "src/*.py"), ("docs/**", "src")]
    {
        assert!(!collide(one, other) && !collide(other, one), "{one} {other}");
    }
}
