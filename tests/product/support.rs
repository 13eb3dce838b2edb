//! Runs the real binary and real GDB in a scratch folder, each under a deadline.
#![allow(dead_code, reason = "two test programs share this file, and each uses part of it")]

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use wait_timeout::ChildExt;

pub const DEADLINE: Duration = Duration::from_secs(60);
const INHERITED: [&str; 4] = ["PATH", "LD_LIBRARY_PATH", "TMPDIR", "RUST_BACKTRACE"];

/// A file of the repository.
pub fn repository(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path).display().to_string()
}

/// What a finished process left.
#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on stderr:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Each line of `--json` output.
    pub fn json(&self) -> Vec<serde_json::Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }
}

/// Runs a command to its end, with `input` as its stdin.
pub fn finish(command: &mut Command, input: &str) -> Outcome {
    let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    command.stdin(stdin).stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let status = child.wait_timeout(DEADLINE).unwrap();
    let _ = child.kill();
    child.wait().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|mut file| {
        let mut bytes = Vec::new();
        file.rewind().unwrap();
        file.read_to_end(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    });
    let status = status.unwrap_or_else(|| panic!("{command:?} did not end:\n{stdout}\n{stderr}"));
    Outcome { status: status.code(), stdout, stderr }
}

/// A working folder that also holds ipudbg's journals and traits.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and returns its path.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name).display().to_string()
    }

    /// Any program, set to run in this folder. Its environment is fixed, since variables such as `CI`,
    /// `CLICOLOR_FORCE` and `LANG` change what ipudbg and GDB print.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_clear();
        command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env("HOME", self.0.path()).env("XDG_STATE_HOME", self.path("state"));
        command.env("LANG", "C.UTF-8").env("TERM", "dumb");
        command
    }

    pub fn ipudbg(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_ipudbg"));
        command.args(arguments);
        command
    }

    /// `ipudbg ARGUMENTS`, to its end.
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        finish(&mut self.ipudbg(arguments), "")
    }

    /// `ipudbg run ARGUMENTS -e COMMAND...`, to its end.
    pub fn script(&self, arguments: &[&str], commands: &[&str]) -> Outcome {
        let commands = commands.iter().flat_map(|command| ["-e", command]);
        finish(self.ipudbg(&["run"]).args(arguments).args(commands), "")
    }

    /// `ipudbg serve ARGUMENTS` on a free loopback port.
    pub fn serve(&self, arguments: &[&str]) -> Server {
        Server::start(self.ipudbg(&["serve", "--listen", "127.0.0.1:0"]).args(arguments))
    }

    /// `ipudbg sim ARGUMENTS`: a virtual card, whose `address` suits `--device`.
    pub fn card(&self, arguments: &[&str]) -> Server {
        Server::start(self.ipudbg(&["sim", "--listen"]).arg(self.path("card")).args(arguments))
    }

    /// Stock GDB, attached to `server`, running each command in turn.
    pub fn gdb(&self, server: &Server, commands: &[&str]) -> Outcome {
        let mut gdb = self.command("gdb");
        gdb.args(["-nx", "-batch", "-ex", &format!("target remote {}", server.address)]);
        finish(gdb.args(commands.iter().flat_map(|command| ["-ex", command])), "")
    }
}

/// A process that has said where it listens. Dropping it kills it.
pub struct Server {
    pub child: Child,
    pub address: String,
    /// The later lines of its stderr.
    pub log: mpsc::Receiver<String>,
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let (sender, log) = mpsc::channel();
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut server = Self { child, address: String::new(), log };
        let line = server.logs("listening on ");
        server.address = line.split_once("listening on ").unwrap().1.into();
        server
    }

    /// Waits for a line of stderr that holds `text`.
    #[track_caller]
    pub fn logs(&self, text: &str) -> String {
        let mut earlier = Vec::new();
        loop {
            match self.log.recv_timeout(DEADLINE) {
                Ok(line) if line.contains(text) => return line,
                Ok(line) => earlier.push(line),
                Err(_) => panic!("no {text:?} in {earlier:#?}"),
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            self.log.try_iter().for_each(|line| eprintln!("server: {line}"));
        }
    }
}
