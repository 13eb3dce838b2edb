//! Lines from stdin. A thread does the blocking read, so that a signal, a deadline or the program
//! can still be attended to while nobody types.

use super::complete::Completion;
use crate::command::style::{STRONG, paint};
use crate::command::{CommandError, script::LONGEST_LINE};
use crate::image::Image;
use rustix::termios::{self, OptionalActions, Termios};
use rustyline::{CompletionType, Config, Editor, ExternalPrinter, error::ReadlineError, history::FileHistory};
use std::collections::VecDeque;
use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, mpsc};
use std::{path::PathBuf, time::Duration};

pub(crate) enum Event {
    Line(String),
    /// Ctrl-C at the prompt.
    Interrupt,
    End,
}

/// What an editor needs to read one line.
#[derive(Default)]
pub(crate) struct Prompt {
    pub text: String,
    pub image: Arc<Image>,
}

pub(crate) struct Input {
    prompts: mpsc::Sender<Prompt>,
    events: mpsc::Receiver<io::Result<Event>>,
    /// Whether the thread is reading a line.
    asked: bool,
    /// The terminal's modes from before the editor changed them.
    modes: Option<Termios>,
}

/// Reads up to a line feed, or as much as shows that the line is too long. Carriage returns may part several lines.
fn read_lines(reader: &mut impl BufRead) -> io::Result<VecDeque<String>> {
    // Room for a byte order mark and CRLF, and one byte more.
    const MOST_BYTES: usize = LONGEST_LINE + 6;
    let mut bytes = Vec::new();
    reader.take(MOST_BYTES as u64).read_until(b'\n', &mut bytes)?;
    let text = crate::text::decode(&bytes);
    Ok(if bytes.len() == MOST_BYTES { [text.into()].into() } else { text.lines().map(String::from).collect() })
}

impl Input {
    fn start(mut read: impl FnMut(Prompt) -> io::Result<Event> + Send + 'static) -> Self {
        let ((prompts, requests), (answers, events)) = (mpsc::channel(), mpsc::channel());
        std::thread::spawn(move || requests.iter().try_for_each(|prompt| answers.send(read(prompt))));
        Self { prompts, events, asked: false, modes: None }
    }

    /// For a pipe or a file.
    pub fn plain() -> Self {
        let mut lines = VecDeque::new();
        Self::start(move |_| {
            if lines.is_empty() {
                lines = read_lines(&mut io::stdin().lock())?;
            }
            Ok(lines.pop_front().map_or(Event::End, Event::Line))
        })
    }

    /// For a terminal. It also gives the way to print above its prompt, if the terminal has one.
    pub fn editor(history: Option<PathBuf>) -> rustyline::Result<(Self, Option<Box<dyn ExternalPrinter + Send>>)> {
        let config = Config::builder().completion_type(CompletionType::List).max_history_size(1000)?.build();
        let mut editor = Editor::<Completion, FileHistory>::with_config(config)?;
        // History is a convenience: there is none at first, and a read-only home keeps none.
        let _ = history.as_ref().map(|path| editor.load_history(path));
        let printer = editor.create_external_printer().ok().map(|printer| Box::new(printer) as _);
        let mut input = Self::start(move |Prompt { text, image }| {
            editor.set_helper(Some(Completion { image }));
            match editor.readline(&(&text, paint(STRONG, &text).to_string())) {
                Ok(line) => {
                    if !line.trim().is_empty() {
                        let _ = editor.add_history_entry(&line);
                        let _ = history.as_ref().map(|path| editor.append_history(path));
                    }
                    Ok(Event::Line(line))
                }
                Err(ReadlineError::Interrupted) => Ok(Event::Interrupt),
                Err(ReadlineError::Eof) => Ok(Event::End),
                Err(error) => Err(io::Error::other(error)),
            }
        });
        input.modes = termios::tcgetattr(io::stdin()).ok();
        Ok((input, printer))
    }

    /// The next event, if it comes within `patience`. A line is read only when one is asked for.
    pub fn next(&mut self, prompt: impl FnOnce() -> Prompt, patience: Duration) -> Result<Option<Event>, CommandError> {
        if !std::mem::replace(&mut self.asked, true) {
            let _ = self.prompts.send(prompt());
        }
        let event = match self.events.recv_timeout(patience) {
            Err(mpsc::RecvTimeoutError::Timeout) => return Ok(None),
            Err(mpsc::RecvTimeoutError::Disconnected) => Event::End,
            Ok(event) => event.map_err(CommandError::file("read", "stdin".as_ref()))?,
        };
        self.asked = false;
        Ok(Some(event))
    }
}

impl Drop for Input {
    /// An editor that is left in mid-line cannot put the terminal back itself.
    fn drop(&mut self) {
        const BRACKETED_PASTE_OFF: &[u8] = b"\x1b[?2004l\n";
        if let (true, Some(modes)) = (self.asked, &self.modes) {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, modes);
            let _ = io::stdout().write_all(BRACKETED_PASTE_OFF);
        }
    }
}
