//! Writes `.ipuexe` packages, a word at a time, from the format's description.

use ipudbg::arch::{Tile, memory};
use ipudbg::image::Image;

/// A Cap'n Proto object.
pub enum Node {
    Null,
    Bytes(Vec<u8>),
    Numbers(Vec<u32>),
    /// Structs of equal shape: their 32-bit fields, and their pointers.
    List(Vec<(Vec<u32>, Vec<Node>)>),
}

fn text(text: &str) -> Node {
    Node::Bytes([text.as_bytes(), &[0]].concat())
}

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn append(&mut self, bytes: &[u8]) -> usize {
        let start = self.0.len();
        self.0.extend(bytes);
        self.0.resize(self.0.len().next_multiple_of(8), 0);
        start
    }

    fn point(&mut self, pointer: usize, target: usize, kind: u32, upper: usize) {
        let lower = ((target - pointer) as u32 / 8 - 1) << 2 | kind;
        self.0[pointer..pointer + 8].copy_from_slice(&little_endian(&[lower, upper as u32]));
    }

    /// Appends the structs, then all that they point to.
    fn structs(&mut self, structs: &[(Vec<u32>, Vec<Node>)]) {
        let place = |(fields, pointers): &(Vec<u32>, Vec<Node>)| {
            self.append(&little_endian(fields));
            self.append(&vec![0; 8 * pointers.len()])
        };
        let starts: Vec<usize> = structs.iter().map(place).collect();
        for (start, (_, pointers)) in starts.into_iter().zip(structs) {
            pointers.iter().enumerate().for_each(|(index, node)| self.node(start + 8 * index, node));
        }
    }

    fn node(&mut self, pointer: usize, node: &Node) {
        let (start, element, count) = match node {
            Node::Null => return,
            Node::Bytes(bytes) => (self.append(bytes), 2, bytes.len()),
            Node::Numbers(numbers) => (self.append(&little_endian(numbers)), 4, numbers.len()),
            Node::List(structs) => {
                let (data, pointers) =
                    structs.first().map_or((0, 0), |first| (first.0.len().div_ceil(2), first.1.len()));
                let tag = self.append(&little_endian(&[(structs.len() as u32) << 2, (pointers << 16 | data) as u32]));
                self.structs(structs);
                (tag, 7, structs.len() * (data + pointers))
            }
        };
        self.point(pointer, start, 1, count << 3 | element);
    }
}

pub fn little_endian(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[derive(Clone)]
pub struct Segment {
    pub address: u32,
    pub size: u32,
    pub bytes: Vec<u8>,
    pub executable: bool,
}

#[derive(Clone)]
pub struct Package {
    pub version: u32,
    pub target: &'static str,
    /// Physical tile, completion word and segments.
    pub tiles: Vec<(u32, u32, Vec<Segment>)>,
    pub symbols: Vec<(String, u32)>,
    /// Physical tile or `ALL_TILES`, address, size and name.
    pub regions: Vec<(u32, u32, u32, &'static str)>,
    /// `u32` outputs: the name, and the physical tile, address and size of each slice.
    pub outputs: Vec<(&'static str, Vec<[u32; 3]>)>,
}

pub const ALL_TILES: u32 = u32::MAX;

impl Package {
    /// The first `tiles` logical tiles each hold `image`. A symbol `completion` is their completion word.
    pub fn of(image: &Image, tiles: usize) -> Self {
        let segments = image.segments().iter().map(|each| Segment {
            address: each.address.0,
            size: each.size,
            bytes: each.bytes.to_vec(),
            executable: each.executable,
        });
        let segments: Vec<Segment> = segments.collect();
        let completion = image.address_of("completion").map_or(0, |word| word.0);
        let code = segments.iter().filter(|segment| segment.executable);
        let symbols = image.symbols().filter(|symbol| symbol.is_code);
        Self {
            version: 5,
            target: "ipu21",
            regions: code.map(|segment| (ALL_TILES, segment.address, segment.size, "linked executable")).collect(),
            tiles: Tile::all()
                .take(tiles)
                .map(|tile| (tile.physical().number(), completion, segments.clone()))
                .collect(),
            symbols: symbols.map(|symbol| (symbol.linkage_name.to_string(), symbol.address.0)).collect(),
            outputs: Vec::new(),
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let segment = |each: &Segment| {
            (vec![each.address, each.size, if each.executable { 5 } else { 3 }], vec![Node::Bytes(each.bytes.clone())])
        };
        let tiles = self.tiles.iter().map(|(physical, completion, segments)| {
            (
                vec![*physical, memory::LOAD_ADDRESS, 0, *completion],
                vec![Node::List(segments.iter().map(segment).collect())],
            )
        });
        let outputs = self.outputs.iter().map(|(name, slices)| {
            let mut offset = 0;
            let slices = slices.iter().map(|&[tile, address, size]| {
                offset += size;
                (vec![tile, address, offset - size, 0, size, 0], Vec::new())
            });
            let slices = Node::List(slices.collect());
            (Vec::new(), vec![text(name), text("u32"), Node::Numbers(vec![offset / 4]), slices])
        });
        let symbols = self.symbols.iter().map(|(name, address)| (vec![*address], vec![text(name)]));
        let regions =
            self.regions.iter().map(|&(tile, address, size, name)| (vec![tile, address, size], vec![text(name)]));
        let mut pointers: Vec<Node> = (0..12).map(|_| Node::Null).collect();
        pointers[1] = text(self.target);
        pointers[2] = Node::List(tiles.collect());
        pointers[4] = Node::List(outputs.collect());
        pointers[10] = Node::List(symbols.collect());
        pointers[11] = Node::List(regions.collect());

        let mut message = Message::default();
        message.append(&[0; 8]);
        message.point(0, 8, 0, pointers.len() << 16 | 2);
        message.structs(&[(vec![self.version, memory::BASE, memory::END - memory::BASE], pointers)]);
        [little_endian(&[0, message.0.len() as u32 / 8]), message.0].concat()
    }
}
