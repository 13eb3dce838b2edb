use super::*;
use proptest::prelude::*;
use std::task::{Context, Poll, Waker};

/// `$mN` holds -N, and each byte of memory the low byte of its address.
struct Chip;

impl Env for Chip {
    type Error = ExprError;
    async fn register(&mut self, register: Register) -> Result<u32, ExprError> {
        Ok(match register {
            Register::M(number) => u32::from(number).wrapping_neg(),
            Register::A(_) => 1.5f32.to_bits(),
            Register::Csr(_) => 0x235,
        })
    }
    async fn memory(&mut self, address: Address, into: &mut [u8]) -> Result<(), ExprError> {
        (0..).zip(into).for_each(|(offset, byte)| *byte = (address + offset).0 as u8);
        Ok(())
    }
    fn symbol(&self, name: &str) -> Result<u32, ExprError> {
        Ok(name.len() as u32)
    }
    fn thread(&self) -> Thread {
        "12.w3".parse().unwrap()
    }
    fn exception(&self) -> Option<Exception> {
        Some(Exception::Pbrk1)
    }
}

fn run(expr: &Expr) -> Result<u64, ExprError> {
    match std::pin::pin!(expr.evaluate(&mut Chip)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("nothing here waits"),
    }
}

fn value(text: &str) -> Result<u64, ExprError> {
    run(&Expr::parse(text)?)
}

fn bytecode(code: &[u8]) -> Result<u64, ExprError> {
    run(&Expr::from_agent_bytecode(code, &|number| (number < 16).then_some(Register::M(number as u8)))?)
}

#[test]
fn expressions_mean_what_they_mean_in_c() {
    for truth in [
        "1 + 2 * 3 << 1 == 14",
        "10 - 3 - 2 == 5 && 010 == 8 && 0b11 == 3 && 0xe-1 == 13 && 'a' == 97",
        "-7 / 2 == -3 && -7 % 2 == -1 && -8 >> 1 == -4 && -1 < 0 && !(-1 < 0u)",
        "0xffffffff + 1 == 0 && 0x80000000 >> 31 == 1 && 1 << 32 == 0 && ~0 == -1",
        "(0 && 1 / 0) == 0 && (2 || 1 / 0) == 1 && (0 ? 1 / 0 : 1 ? 5 : 6) == 5",
        "$tile == 12 && $context == 4 && $exception == PBRK1 && $exception != NONE",
        "$WSR == 0x235 && $WSR.ETYPE == 3 && $wsr.erpt == 1",
        "$m1 > 5 && $M1 >> 28 == 15 && $m1 < 0 && 0 > $m1 && $m1 > -2 && (int)$m1 < 5",
        "*4 == 0x07060504 && four[1] == *8 && &four == 4 && &four[1] == 8 && a::b == 4 && 'f(int)' == 6",
        "*(char *)0xff == -1 && *(unsigned char*)0xff == 255 && *((short *)0 + 1) == 0x302 && (char)0x180 == -128",
        "$a0 == 1.5 && $a0 * 2.0 == 3 && -1.5 < 1e-3 && (int)2.9f == 2 && (half)0x3c00 == 1 && (1 ? 2 : 0.5) == 2",
    ] {
        assert_eq!(value(truth), Ok(1), "{truth}");
    }
}

#[test]
fn each_mistake_is_named() {
    for (text, message) in [
        ("1 +", "found the end"),
        ("(1", "expected )"),
        ("1 2", "expected an operator, but found \"2\""),
        ("4294967296", "not a 32-bit number"),
        ("09", "not a 32-bit number"),
        ("$m16", "no register or variable $m16"),
        ("1 % 0", "division by zero"),
        ("1.5 & 1", "needs an integer"),
        (&"(".repeat(1000), "nests more than"),
        (&"-".repeat(1000), "nests more than"),
        (&"1+".repeat(3000), "the limit is 4096"),
    ] {
        assert!(value(text).unwrap_err().to_string().contains(message), "{text}");
    }
}

#[test]
fn a_comparison_gives_its_sides_and_a_target_its_place() {
    let (left, operator, right) = Expr::parse("(*a + 1 == (2))").unwrap().sides().unwrap();
    assert_eq!(format!("{left}|{operator}|{right}"), "*a + 1|==|(2)");
    let Ok(Place::Memory(address, layout)) = Expr::parse("((half *)*0)[1]").unwrap().place() else { panic!() };
    assert_eq!((run(&address), layout.store(1, Type::Int)), (Ok(0x03020102), vec![0, 0x3c]));
    assert!(Expr::parse("*a + 1").unwrap().place().is_err());
}

#[test]
fn bytecode_runs_on_a_64_bit_stack_and_cannot_loop_for_ever() {
    // $m3, sign-extended, < 0 ? 7 : 9
    let choice = [0x26, 0, 3, 0x16, 32, 0x22, 0, 0x14, 0x20, 0, 14, 0x22, 9, 0x27, 0x22, 7, 0x27];
    assert_eq!(bytecode(&choice), Ok(7));
    assert_eq!(bytecode(&[0x22, 0, 0x1a, 0x12, 0x27]), Ok(!0x0706050403020100));
    // 1 2 3, rotated to 3 1 2, swapped to 3 2 1, is 3 - (2 - 1).
    assert_eq!(bytecode(&[0x22, 1, 0x22, 2, 0x22, 3, 0x33, 0x2b, 0x03, 0x03, 0x27]), Ok(2));
    for bad in [&[0x21, 0, 0][..], &[0x21, 0, 1], &[0x02], &[0x24, 1], &[0x0c], &[0x26, 1, 0], &[]] {
        assert!(matches!(bytecode(bad), Err(ExprError::Bytecode(_))), "{bad:?}");
    }
}

/// Text, with the value that Rust's own `i32` gives it.
fn arithmetic() -> impl Strategy<Value = (String, i32)> {
    let leaf = prop_oneof![-9..9, i32::MIN + 1..].prop_map(|n: i32| (n.to_string(), n));
    leaf.prop_recursive(5, 32, 2, |inner| {
        (inner.clone(), 0..10, inner).prop_map(|((left, a), choice, (right, b))| {
            let (mark, value) = match choice {
                0 => ("-", a.wrapping_sub(b)),
                1 => ("*", a.wrapping_mul(b)),
                2 if b != 0 => ("/", a.wrapping_div(b)),
                3 if b != 0 => ("%", a.wrapping_rem(b)),
                4 if (0..32).contains(&b) => (">>", a >> b),
                5 => ("^", a ^ b),
                6 => ("<=", (a <= b).into()),
                7 => ("&&", (a != 0 && b != 0).into()),
                8 => ("||", (a != 0 || b != 0).into()),
                _ => ("+", a.wrapping_add(b)),
            };
            (format!("({left} {mark} {right})"), value)
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1000)
    })]

    #[test]
    fn arithmetic_agrees_with_rust((text, expected) in arithmetic()) {
        prop_assert_eq!(value(&text), Ok(u64::from(expected as u32)));
    }

    #[test]
    fn any_text_is_refused_or_gives_32_bits(text in r"([-+*/%&|!~<>=?:()\[\]' é]|1|0x|1\.5|a|\$m1|\(char\*?\)|\(half\*?\)){0,9}") {
        match value(&text) {
            Ok(value) => prop_assert!(value <= u32::MAX.into()),
            Err(error) => prop_assert!(!matches!(error, ExprError::Bytecode(_)), "{error}"),
        }
    }

    #[test]
    fn any_bytecode_gives_a_value_or_is_refused(code in prop::collection::vec(prop_oneof![0..0x34u8, Just(0x22)], 0..12)) {
        let outcome = bytecode(&code);
        prop_assert!(matches!(outcome, Ok(_) | Err(ExprError::Bytecode(_) | ExprError::DivisionByZero)));
    }
}
