//! NumPy's `.npy` files.

use super::{ElementType, TensorError, elements_of};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use std::borrow::Cow;

/// An array of numbers has a header of about a hundred bytes, with one tuple in it.
const LONGEST_HEADER: usize = 4096;
const MOST_BRACKETS: usize = 2;

/// Numbers in row-major order.
pub struct Array {
    pub(super) element: ElementType,
    pub(super) shape: Vec<u64>,
    pub(super) bytes: Vec<u8>,
}

impl Array {
    /// Reads the contents of a `.npy` file.
    pub fn parse(mut file: Vec<u8>) -> Result<Self, TensorError> {
        check_header(&file)?;
        let mut data = &file[..];
        let header = NpyHeader::from_reader(&mut data);
        let header = header.map_err(|error| TensorError::new(format!("its header is damaged ({error})")))?;
        let (element, is_big_endian) = element_type(header.dtype())?;
        let shape = header.shape().to_vec();
        if header.order() == Order::Fortran && shape.iter().filter(|&&length| length > 1).count() > 1 {
            return Err(TensorError::hinted("it is in Fortran order", "save numpy.ascontiguousarray() of the array"));
        }
        let expected = elements_of(&shape).unwrap_or(u64::MAX).saturating_mul(element.bytes() as u64);
        if data.len() as u64 != expected {
            return Err(TensorError::new(format!("it has {} bytes of data, expected {expected}", data.len())));
        }
        file.drain(..file.len() - data.len());
        if is_big_endian {
            file.chunks_exact_mut(element.bytes()).for_each(<[u8]>::reverse);
        }
        Ok(Self { element, shape, bytes: file })
    }

    /// The contents of a `.npy` file.
    pub fn to_file(&self) -> std::io::Result<Vec<u8>> {
        let kind = match self.element.in_file() {
            ElementType::Float(_) => 'f',
            ElementType::Signed(_) => 'i',
            _ => 'u',
        };
        let order = if self.element.bytes() == 1 { '|' } else { '<' };
        let dtype = format!("{order}{kind}{}", self.element.bytes()).parse().map_err(std::io::Error::other)?;
        let options = npyz::WriteOptions::new_header_only().dtype(DType::Plain(dtype)).shape(&self.shape);
        let mut file = options.writer(Vec::new()).write_header_only()?;
        file.extend(&self.bytes);
        Ok(file)
    }

    /// Its dimensions.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// The type of its elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The elements as another type. Floats are rounded; nothing else may change.
    pub(super) fn bytes_as(&self, element: ElementType) -> Result<Cow<'_, [u8]>, TensorError> {
        if self.element == element.in_file() {
            return Ok(Cow::Borrowed(&self.bytes));
        } else if element != element.in_file() {
            let cause = format!("the file holds {}, and {element} takes only its bit patterns", self.element);
            return Err(TensorError::hinted(cause, "save them as uint8"));
        }
        let mut bytes = Vec::new();
        for (index, value) in
            self.bytes.chunks_exact(self.element.bytes()).map(|it| self.element.decode(it)).enumerate()
        {
            if !element.encode(value, &mut bytes) {
                return Err(TensorError::new(format!(
                    "element {index} of the file is {value:?}, which {element} cannot hold"
                )));
            }
        }
        Ok(bytes.into())
    }
}

/// The library trusts the header's length and multiplies its dimensions, and its parser recurses.
fn check_header(file: &[u8]) -> Result<(), TensorError> {
    let header = match file.strip_prefix(b"\x93NUMPY") {
        None => return Err(TensorError::hinted("it is not a .npy file", "write it with numpy.save")),
        Some([1, _, low, high, rest @ ..]) => rest.get(..u16::from_le_bytes([*low, *high]).into()),
        Some([_, _, low, high, 0, 0, rest @ ..]) => rest.get(..u16::from_le_bytes([*low, *high]).into()),
        Some(_) => None,
    };
    let header = header.filter(|header| header.len() <= LONGEST_HEADER);
    let header = header.ok_or_else(|| TensorError::new("its header is truncated or too long"))?;
    if header.iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS {
        return Err(TensorError::new("it holds records, expected plain numbers"));
    }
    let tuple = String::from_utf8_lossy(header.rsplit(|byte| b"([".contains(byte)).next().unwrap_or_default());
    let lengths = tuple.split([')', ']']).next().unwrap_or_default().split(',').map(str::trim);
    let lengths = lengths.filter(|length| !length.is_empty()).map(|length| Some(length.parse::<u64>().ok()?.max(1)));
    let size = lengths.collect::<Option<Vec<_>>>().and_then(|shape| elements_of(&shape)).filter(|&size| size < 1 << 40);
    size.map(drop).ok_or_else(|| TensorError::new("its shape is damaged or far too large"))
}

/// The type, and whether its bytes are to be reversed.
fn element_type(dtype: DType) -> Result<(ElementType, bool), TensorError> {
    let unsuitable = || TensorError::new(format!("it holds {}, expected integers or floats", dtype.descr()));
    let DType::Plain(plain) = &dtype else { return Err(unsuitable()) };
    let element = match (plain.type_char(), plain.size_field() as usize) {
        (TypeChar::Uint | TypeChar::Bool, bytes @ (1 | 2 | 4 | 8)) => ElementType::Unsigned(bytes),
        (TypeChar::Int, bytes @ (1 | 2 | 4 | 8)) => ElementType::Signed(bytes),
        (TypeChar::Float, bytes @ (2 | 4 | 8)) => ElementType::Float(bytes),
        _ => return Err(unsuitable()),
    };
    Ok((element, plain.endianness() == Endianness::Big))
}
