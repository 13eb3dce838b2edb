use super::{Plain, answers, batches, port, seeded};
use crate::support::{DEADLINE, Scratch};
use ipudbg::arch::tdi;
use ipudbg::window::{self, Access, Socket, SocketServer, WindowError};
use proptest::prelude::*;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::{thread, time::Duration};

/// Serves plain registers for as long as `client` runs.
fn served<T: Send>(client: impl FnOnce(&Path) -> T + Send) -> T {
    let scratch = Scratch::new();
    let path = scratch.path("card");
    let (mut server, mut registers) = (SocketServer::bind(&path).unwrap(), Plain::default());
    thread::scope(|scope| {
        let client = scope.spawn(|| client(&path));
        while !client.is_finished() {
            server.serve(&mut registers, Duration::from_millis(1)).unwrap();
        }
        client.join().unwrap()
    })
}

fn request(offset: u32, value: u32) -> Vec<u8> {
    [offset.to_le_bytes(), value.to_le_bytes()].concat()
}

fn raw_client(path: &Path) -> UnixStream {
    let stream = UnixStream::connect(path).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream
}

/// The simplest server, which blocks until each answer is taken. A read gives the last value written.
fn answer_one_by_one(mut stream: UnixStream) {
    let (mut request, mut last) = ([0; 8], [0; 4]);
    while stream.read_exact(&mut request).is_ok() {
        if request[3] & 0x80 != 0 {
            last.copy_from_slice(&request[4..]);
        } else if stream.write_all(&last).is_err() {
            return;
        }
    }
}

fn write_and_read_back(count: u32) -> Vec<Access> {
    let data = port(5, tdi::DBG_DATA);
    (0..count).flat_map(|value| [Access::Write(data, value), Access::Read(data)]).collect()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_socket_answers_as_the_window_behind_it(batches in batches()) {
        served(|path| {
            let (mut card, mut plain) = (window::open(path).unwrap(), Plain::default());
            for batch in &batches {
                assert_eq!(answers(&mut card, batch).unwrap(), answers(&mut plain, batch).unwrap());
            }
        });
    }

    #[test]
    fn any_bytes_get_one_answer_for_each_read_and_spare_the_next_client(
        bytes in prop::collection::vec(prop_oneof![Just(0), Just(3), Just(0x80), any::<u8>()], 0..400),
    ) {
        served(|path| {
            let mut stream = raw_client(path);
            stream.write_all(&bytes).unwrap();
            stream.shutdown(std::net::Shutdown::Write).unwrap();
            let reads = bytes.as_chunks::<8>().0.iter().filter(|request| request[3] < 0x80).count();
            assert_eq!(stream.read_to_end(&mut Vec::new()).unwrap(), 4 * reads);
            assert_eq!(answers(&mut window::open(path).unwrap(), &write_and_read_back(2)).unwrap(), [0, 1]);
        });
    }
}

#[test]
fn the_wire_format_is_the_documented_one_however_it_is_split() {
    served(|path| {
        let mut stream = raw_client(path);
        let requests =
            [request(0x8003_005c, 0x0403_0201), request(0x8000_2000, 9), request(0x2000, 0), request(0x3_005c, 0)];
        for byte in [requests.concat(), request(0x8_0000, 0), request(0x3_005d, 0)].concat() {
            stream.write_all(&[byte]).unwrap();
            thread::yield_now();
        }
        let mut answers = [0; 16];
        stream.read_exact(&mut answers).unwrap();
        assert_eq!(answers.as_chunks().0, [[0; 4], [1, 2, 3, 4], [0xff; 4], [0xff; 4]]);
    });
}

#[test]
fn a_batch_larger_than_any_buffer_deadlocks_with_no_server() {
    let (batch, expected) = (write_and_read_back(60_000), Vec::from_iter(0..60_000));
    assert!(served(|path| answers(&mut window::open(path).unwrap(), &batch).unwrap()) == expected);

    let scratch = Scratch::new();
    let listener = UnixListener::bind(scratch.path("card")).unwrap();
    thread::spawn(move || answer_one_by_one(listener.accept().unwrap().0));
    assert!(answers(&mut window::open(&scratch.path("card")).unwrap(), &batch).unwrap() == expected);
}

#[test]
fn a_client_that_takes_no_answers_holds_up_no_one() {
    served(|path| {
        let mut deaf = raw_client(path);
        deaf.write_all(&request(0x3_0000, 0).repeat(200_000)).unwrap();
        assert_eq!(answers(&mut window::open(path).unwrap(), &write_and_read_back(2)).unwrap(), [0, 1]);
    });
}

#[test]
fn what_a_dead_client_had_sent_is_done_before_the_next_is_heard() {
    let scratch = Scratch::new();
    let mut server = SocketServer::bind(&scratch.path("card")).unwrap();
    let backlog = [request(0x3_001c, 0).repeat(10_000), request(0x8003_001c, 7)].concat();
    raw_client(server.path()).write_all(&backlog).unwrap();
    let mut next = raw_client(server.path());
    next.write_all(&request(0x3_001c, 0)).unwrap();
    assert_eq!(server.serve(&mut Plain::default(), DEADLINE).unwrap(), 10_002);
    let mut answer = [0; 4];
    next.read_exact(&mut answer).unwrap();
    assert_eq!(answer, [7, 0, 0, 0]);
}

#[test]
fn a_silent_card_fails_the_batch_and_its_late_answers_are_not_taken_for_new_ones() {
    for count in [3, 60_000] {
        let scratch = Scratch::new();
        let listener = UnixListener::bind(scratch.path("card")).unwrap();
        let mut card = Socket::connect_within(&scratch.path("card"), Duration::from_millis(100)).unwrap();
        let error = answers(&mut card, &write_and_read_back(count)).unwrap_err();
        assert!(error.to_string().ends_with("card has not answered for 100ms"), "{error}");

        thread::spawn(move || answer_one_by_one(listener.accept().unwrap().0));
        let batch = [Access::Write(port(5, tdi::DBG_DATA), 0xbeef_0000), Access::Read(port(5, tdi::DBG_DATA))];
        assert_eq!((0..1000).find_map(|_| answers(&mut card, &batch).ok()).unwrap(), [0xbeef_0000]);
    }
}

#[test]
fn a_card_that_vanishes_is_reported() {
    let scratch = Scratch::new();
    let listener = UnixListener::bind(scratch.path("card")).unwrap();
    let mut card = window::open(&scratch.path("card")).unwrap();
    drop(listener.accept().unwrap());
    drop(listener);
    assert!(matches!(answers(&mut card, &write_and_read_back(1)), Err(WindowError::Closed(_))));
}

#[test]
fn the_socket_is_private_and_replaces_only_a_dead_one() {
    let scratch = Scratch::new();
    let path = scratch.path("card");
    drop(UnixListener::bind(&path).unwrap());
    // A process that another test is starting may hold the dead socket for a moment.
    let server = (0..10_000).find_map(|_| SocketServer::bind(&path).ok()).unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(SocketServer::bind(&path).unwrap_err().to_string().ends_with("it is in use by another server"));
    drop(server);
    assert!(!path.exists());

    scratch.file("card", "notes");
    assert!(SocketServer::bind(&path).unwrap_err().to_string().ends_with("it exists and is not a socket"));
    assert_eq!(std::fs::read(&path).unwrap(), b"notes");
}
