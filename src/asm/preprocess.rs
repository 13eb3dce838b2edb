//! Runs the system's C preprocessor, under limits of time and memory.

use super::error::{Complaint, LoadError};
use super::source::MOST_BYTES;
use super::{LoadOptions, header, input};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process_group, setrlimit};
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

const PROGRAM: &str = "cpp";
const DEADLINE: Duration = Duration::from_secs(20);
const MOST_MEMORY: u64 = 512 << 20;

/// `.S` files are preprocessed. So is any source that plainly expects it, as `#` would hide its directives.
pub fn is_wanted(path: &Path, text: &str, options: &LoadOptions) -> bool {
    let is_directive = |line: &str| {
        let rest = line.trim_start().strip_prefix('#').unwrap_or_default();
        let word = rest.split(|c: char| !c.is_ascii_alphabetic()).next();
        matches!(word, Some("include" | "define" | "ifdef" | "ifndef" | "endif"))
    };
    path.extension().is_some_and(|extension| extension == "S")
        || !options.define.is_empty()
        || text.lines().any(is_directive)
}

pub fn run(path: &Path, options: &LoadOptions) -> Result<String, LoadError> {
    let failed =
        |cause: &dyn std::fmt::Display| Complaint::new(format!("cannot preprocess {}: {cause}", path.display()));
    let complaint = match attempt(path, options) {
        Ok(Ok(text)) => return Ok(text),
        Ok(Err(messages)) => refusal(failed(&format!("{PROGRAM} refused it")), &messages),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            failed(&format!("{PROGRAM}: {error}")).hint("install the C preprocessor, which comes with gcc")
        }
        Err(error) => failed(&error),
    };
    Err(LoadError::Preprocess(complaint))
}

fn refusal(complaint: Complaint, messages: &str) -> Complaint {
    const MOST_LINES: usize = 20;
    let complaint = Complaint { details: messages.lines().take(MOST_LINES).map(String::from).collect(), ..complaint };
    if messages.contains("No such file") { complaint.hint("name the header's folder with -I") } else { complaint }
}

/// The preprocessor's output, or its messages if it refuses.
fn attempt(path: &Path, options: &LoadOptions) -> io::Result<Result<String, String>> {
    if !path.is_file() {
        return Err(io::Error::other("it can be read only once, expected a plain file"));
    }
    let folder = tempfile::tempdir()?;
    for (name, text) in header::files() {
        let header = folder.path().join(name);
        fs::create_dir_all(header.parent().unwrap_or(folder.path()))?;
        fs::write(header, text)?;
    }
    let messages = folder.path().join("messages");
    let mut command = command(path, options, folder.path());
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(File::create(&messages)?).spawn()?;
    let (sender, receiver) = mpsc::channel();
    let stdout = child.stdout.take().expect("it was piped");
    std::thread::spawn(move || sender.send(input::take(stdout, MOST_BYTES as u64)));
    let late = |_| Err(io::Error::other(format!("{PROGRAM} did not finish in {} s", DEADLINE.as_secs())));
    let output = receiver.recv_timeout(DEADLINE).unwrap_or_else(late);
    if output.is_err() {
        // The driver does its work in a child of its own. The group may have ended already.
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    }
    let (status, output) = (child.wait()?, output?);
    let text = |bytes: &[u8]| crate::text::decode(bytes).into_owned();
    Ok(if status.success() { Ok(text(&output)) } else { Err(text(&fs::read(messages)?)) })
}

fn command(path: &Path, options: &LoadOptions, headers: &Path) -> Command {
    let mut command = Command::new(PROGRAM);
    // Sources write `#define ptr m3` and then `$ptr`, so `$` must not join a name.
    command.args(["-x", "assembler-with-cpp", "-undef", "-nostdinc", "-fno-dollars-in-identifiers", "-w"]);
    command.args(["-D__IPU__=1", "-D__IPU_ARCH_VERSION__=21"]).env("LC_ALL", "C");
    command.args(options.define.iter().flat_map(|define| ["-D", define]));
    command.args(
        options.include.iter().map(|folder| &**folder).chain([headers]).flat_map(|folder| [Path::new("-I"), folder]),
    );
    // A name that starts with `-` or `@` would be taken for options.
    let is_option = matches!(path.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
    command.arg(Path::new(if is_option { "." } else { "" }).join(path)).process_group(0);
    let limit = |resource, most| {
        let most = Some(rustix::process::getrlimit(resource).current.unwrap_or(most).min(most));
        setrlimit(resource, Rlimit { current: most, maximum: most })
    };
    let limits = move || Ok(limit(Resource::As, MOST_MEMORY).and(limit(Resource::Fsize, MOST_BYTES as u64))?);
    // SAFETY: `limits` only makes system calls, which is safe between fork and exec.
    unsafe { command.pre_exec(limits) };
    command
}
