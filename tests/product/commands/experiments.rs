//! The experiments in `scripts/`, each with the command line that its second line gives.

use crate::support::{Scratch, repository};

/// For each script: the arguments that choose its program and tiles, and its path.
fn experiments() -> Vec<(Vec<String>, String)> {
    let paths = std::fs::read_dir(repository("scripts")).unwrap().map(|entry| entry.unwrap().path());
    let experiment = |path: std::path::PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let line = text.lines().find_map(|line| line.split_once("ipudbg run ")?.1.split_once(" -x ")).unwrap();
        let rooted = |word: &str| if word.contains('/') { repository(word) } else { word.into() };
        assert!(path.ends_with(line.1), "{path:?} names another script");
        (line.0.split(' ').map(rooted).collect(), rooted(line.1))
    };
    let all: Vec<_> = paths.filter(|path| path.extension() == Some("ipudbg".as_ref())).map(experiment).collect();
    assert!(all.len() >= 6);
    all
}

#[test]
fn each_experiment_holds_on_the_simulator_and_unchanged_on_a_card() {
    for (program, script) in experiments() {
        let (scratch, program) = (Scratch::new(), program.iter().map(String::as_str).collect::<Vec<_>>());
        let run = |target: &[&str]| {
            let arguments = [&["run", "-x", &script, "--timeout", "60"], &program[..], target].concat();
            scratch.run(&arguments).exits(0).prints("the program exited with status 0");
        };
        run(&[]);
        for start in [&["--stopped"][..], &[]] {
            run(&["--device", &scratch.card(&[&program, start].concat()).address]);
        }
    }
}

#[test]
fn an_experiment_fails_on_a_card_that_behaves_otherwise() {
    let (program, script) = (repository("scripts/routing.s"), repository("scripts/routing.ipudbg"));
    let outcome = Scratch::new().run(&["run", &program, "-x", &script, "--quirk", "bri-ignored"]);
    outcome.exits(1).complains("routing.ipudbg:").complains("$SSR.ETYPE is 2");
}

#[test]
fn a_rendezvous_names_the_tile_that_is_late_and_releases_the_rest() {
    let (scratch, program) = (Scratch::new(), repository("scripts/rendezvous.s"));
    let lines = "set *go = 1 on 0,1,3\nrendezvous within 4\nset *go = 1 on 2\ncontinue\n";
    let outcome = crate::support::finish(&mut scratch.ipudbg(&[&program, "--tiles", "0-3"]), lines);
    outcome.complains("tile 2 did not reach a barrier").prints("the program exited with status 0");
}
