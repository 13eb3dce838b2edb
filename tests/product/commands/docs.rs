//! Runs every `console` block of the README and the manual.
//!
//! A page has one folder, which holds `examples/` and `scripts/`. A line `$ COMMAND` goes to `sh`, and the lines
//! after it are its stdout and stderr together; in them `...` stands for any text, or alone for any lines. A
//! command that ends in `&` is a server. Lines with the REPL's prompt are typed into a terminal.

use super::pty::Pty;
use crate::support::{Scratch, Server, finish, repository};
use std::path::{Path, PathBuf};
use std::process::Command;

const PROMPT: &str = "(ipudbg ";

fn line_matches(pattern: &str, line: &str) -> bool {
    let Some((head, tail)) = pattern.split_once("...") else { return pattern == line };
    line.strip_prefix(head)
        .is_some_and(|rest| (0..=rest.len()).any(|at| rest.get(at..).is_some_and(|end| line_matches(tail, end))))
}

fn lines_match(patterns: &[&str], lines: &[&str]) -> bool {
    match (patterns, lines) {
        ([pattern, rest @ ..], _) if pattern.trim() == "..." => {
            (0..=lines.len()).any(|skip| lines_match(rest, &lines[skip..]))
        }
        ([pattern, patterns @ ..], [line, lines @ ..]) => {
            line_matches(pattern.trim_end(), line.trim_end()) && lines_match(patterns, lines)
        }
        _ => patterns.is_empty() && lines.is_empty(),
    }
}

struct Shell {
    servers: Vec<Server>,
    status: i32,
    scratch: Scratch,
}

impl Shell {
    fn new() -> Self {
        let scratch = Scratch::new();
        for folder in ["examples", "scripts"] {
            std::os::unix::fs::symlink(repository(folder), scratch.path(folder)).unwrap();
        }
        Self { servers: Vec::new(), status: 0, scratch }
    }

    fn command(&self, line: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_ipudbg")).parent().unwrap().display();
        let mut command = self.scratch.command("sh");
        command.env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap()));
        command.args(["-c", &format!("(exit {}); {line}", self.status)]);
        command
    }

    /// What a user would see after typing `line`, and then what `page` has at each prompt.
    fn transcript(&mut self, line: &str, page: &[&str]) -> String {
        if let Some(line) = line.strip_suffix('&') {
            self.servers.push(Server::start(&mut self.command(&format!("exec {line}"))));
            let address = &self.servers.last().unwrap().address;
            return if page.is_empty() { String::new() } else { format!("listening on {address}") };
        }
        let mut typed =
            page.iter().filter_map(|line| Some(line.strip_prefix(PROMPT)?.split_once(')')?.1.trim())).peekable();
        if typed.peek().is_none() {
            let outcome = finish(&mut self.command(&format!("{{ {line}\n}} 2>&1")), "");
            self.status = outcome.status.unwrap_or(-1);
            return outcome.stdout;
        }
        let mut repl = Pty::start(self.command(&format!("exec {line}")));
        let to_prompt = |repl: &mut Pty| {
            repl.until(|bytes| {
                let last = bytes.rsplit(|&byte| byte == b'\n').next()?;
                (last.starts_with(PROMPT.as_bytes()) && last.ends_with(b") ")).then_some(bytes.len())
            })
        };
        let mut screen = to_prompt(&mut repl);
        for command in typed {
            screen += &to_prompt(repl.types(&format!("{command}\n")));
        }
        // Pages leave out the greeting, which has the version in it, and the last prompt.
        let mut lines: Vec<_> = screen.lines().filter(|line| !line.ends_with("Ctrl-D leaves.")).collect();
        if lines.pop_if(|line| line.starts_with(PROMPT) && line.ends_with(") ")).is_some() {
            repl.types("\x04");
        }
        assert!(repl.ends().success(), "{line}: {screen}");
        lines.join("\n")
    }
}

/// How many commands the page has, and a complaint for each that prints something else.
fn check(page: &Path) -> (usize, Vec<String>) {
    let text = std::fs::read_to_string(page).unwrap().replace(" \\\n", " ");
    let (mut shell, mut commands, mut complaints) = (Shell::new(), 0, Vec::new());
    for block in text.split("```console\n").skip(1) {
        let lines: Vec<_> = block.lines().take_while(|line| !line.starts_with("```")).collect();
        for example in lines.chunk_by(|_, next| !next.starts_with("$ ")) {
            let Some(line) = example[0].strip_prefix("$ ") else {
                complaints.push(format!("{}: a console block starts with {:?}", page.display(), example[0]));
                continue;
            };
            let printed = shell.transcript(line, &example[1..]);
            if !lines_match(&example[1..], &printed.lines().collect::<Vec<_>>()) {
                complaints.push(format!("{} says:\n{}\nbut it is:\n{printed}", page.display(), example.join("\n")));
            }
            commands += 1;
        }
    }
    (commands, complaints)
}

#[test]
fn every_console_example_prints_what_its_page_says() {
    let manual = std::fs::read_dir(repository("docs")).unwrap().chain(std::fs::read_dir(repository("")).unwrap());
    let pages: Vec<PathBuf> =
        manual.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref())).collect();
    let (counts, complaints): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
        let checks: Vec<_> = pages.iter().map(|page| scope.spawn(|| check(page))).collect();
        checks.into_iter().map(|check| check.join().unwrap()).unzip()
    });
    assert!(complaints.concat().is_empty(), "{}", complaints.concat().join("\n\n"));
    assert!(counts.iter().sum::<usize>() > 0, "no example was found");
}

#[test]
fn an_example_that_differs_is_noticed() {
    let scratch = Scratch::new();
    let page = scratch
        .file("page.md", "```console\n$ echo one two\no...o\n$ echo one\none\ntwo\n$ echo 1; echo 2\n...\n1\n```\n");
    let (commands, complaints) = check(page.as_ref());
    assert_eq!((commands, complaints.len()), (3, 2));
}

#[test]
fn the_manual_lists_every_command() {
    let manual = std::fs::read_to_string(repository("docs/commands.md")).unwrap();
    for command in super::answers(&[], &["help"])[0]["commands"].as_array().unwrap() {
        let name = command["name"].as_str().unwrap();
        assert!(
            [" ", "`", "["].iter().any(|end| manual.contains(&format!("`{name}{end}"))),
            "{name} is not in the manual"
        );
    }
}
