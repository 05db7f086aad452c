//! Finds where a lattice of parallel rays crosses two meshes, and sorts the crossings along each ray.

use super::frame::Lattice;
use super::slices::{Segment, Slicer};
use super::{IouError, Side};
use crate::mesh::Mesh;

/// Neighbouring rays are sorted and summed together, as vector lanes.
pub(super) const LANES: usize = 8;
pub(super) type Layer = [Crossing; LANES];

/// The most surfaces that one ray may cross. It bounds time and memory, which a few large triangles could blow up.
pub(super) const MAX_CROSSINGS: usize = 1000;
/// Beyond this depth a sorting network does more work than sorting each ray alone.
const MAX_NETWORK_DEPTH: usize = 48;

/// A depth along a ray. Its two lowest bits say which mesh is crossed, and in which direction.
#[derive(Clone, Copy)]
pub(super) struct Crossing(f64);

impl Crossing {
    const LEAVING: u64 = 1;
    const SECOND_MESH: u64 = 2;
    /// Fills the lanes of rays with fewer crossings than their neighbours. It sorts last, and all of them coincide.
    const NONE: Self = Self(1e300);

    #[inline]
    fn new(depth: f64, flags: u64) -> Self {
        Self(f64::from_bits(depth.to_bits() & !3 | flags))
    }

    #[inline]
    pub(super) fn depth(self) -> f64 {
        f64::from_bits(self.0.to_bits() & !3)
    }

    /// The change in each mesh's winding number.
    #[inline]
    pub(super) fn steps(self) -> [f64; 2] {
        let bits = self.0.to_bits();
        let step = 1.0_f64.to_bits() | bits << 63;
        let second = (bits >> 1 & 1).wrapping_neg();
        [f64::from_bits(step & !second), f64::from_bits(step & second)]
    }
}

/// The crossings of `LANES` neighbouring rays, nearest first.
pub(super) struct Bundle<'a> {
    pub(super) row: usize,
    pub(super) first_column: usize,
    pub(super) layers: &'a [Layer],
}

/// Calls `visit` for each bundle that meets a mesh, row by row, and returns a count of the work done.
pub(super) fn cast(meshes: [&Mesh; 2], lattice: &Lattice, mut visit: impl FnMut(Bundle)) -> Result<u64, IouError> {
    let mut slicers = meshes.map(|mesh| Slicer::new(mesh, lattice));
    let mut crossings = Row::new(lattice.size[0]);
    let mut work = 0;
    for row in 0..lattice.size[1] {
        for (slicer, mesh) in slicers.iter_mut().zip([0, Crossing::SECOND_MESH]) {
            let cuts = slicer.cut(row, |segment| work += crossings.add(segment, mesh));
            work += cuts as u64;
        }
        if let Some(side) = crossings.overflow {
            return Err(IouError::TooDeep { side });
        }
        crossings.drain(|first_column, layers| visit(Bundle { row, first_column, layers }));
    }
    Ok(work)
}

/// The crossings of one row, as they are gathered.
struct Row {
    counts: Vec<u32>,
    bundles: Vec<Vec<Layer>>,
    touched: Vec<usize>,
    /// The mesh that has most of the crossings on a ray with too many.
    overflow: Option<Side>,
}

impl Row {
    fn new(columns: usize) -> Self {
        let bundles = columns.div_ceil(LANES);
        Self {
            counts: vec![0; bundles * LANES],
            bundles: vec![Vec::new(); bundles],
            touched: Vec::new(),
            overflow: None,
        }
    }

    /// Adds a crossing for each ray that passes between the ends, and returns how many did.
    #[inline]
    fn add(&mut self, &Segment { ends: [from, to], columns: [start, end] }: &Segment, mesh: u64) -> u64 {
        let flags = (u64::from(start < end) * Crossing::LEAVING) | mesh;
        let slope = (to[1] - from[1]) / (to[0] - from[0]);
        for column in start.min(end)..start.max(end) {
            let depth = from[1] + (f64::from(column) - from[0]) * slope;
            let (column, bundle) = (column as usize, column as usize / LANES);
            let (layers, count) = (&mut self.bundles[bundle], self.counts[column] as usize);
            if count == layers.len() {
                if count == MAX_CROSSINGS {
                    self.overflow.get_or_insert_with(|| deeper_side(layers, column % LANES));
                    break;
                }
                if count == 0 {
                    self.touched.push(bundle);
                }
                layers.push([Crossing::NONE; LANES]);
            }
            layers[count][column % LANES] = Crossing::new(depth, flags);
            self.counts[column] += 1;
        }
        start.abs_diff(end).into()
    }

    fn drain(&mut self, mut visit: impl FnMut(usize, &[Layer])) {
        self.touched.sort_unstable();
        for bundle in self.touched.drain(..) {
            let layers = &mut self.bundles[bundle];
            sort_lanes(layers);
            visit(bundle * LANES, layers);
            layers.clear();
            self.counts[bundle * LANES..][..LANES].fill(0);
        }
    }
}

#[cold]
fn deeper_side(layers: &[Layer], lane: usize) -> Side {
    let of_reference = layers.iter().filter(|layer| layer[lane].steps()[0] != 0.0).count();
    if of_reference > layers.len() / 2 { Side::Reference } else { Side::Candidate }
}

fn sort_lanes(layers: &mut [Layer]) {
    if layers.len() > MAX_NETWORK_DEPTH {
        for lane in 0..LANES {
            let mut ray: Vec<Crossing> = layers.iter().map(|layer| layer[lane]).collect();
            ray.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            layers.iter_mut().zip(ray).for_each(|(layer, crossing)| layer[lane] = crossing);
        }
        return;
    }
    // Insertion without branches: the new layer passes through the sorted ones, leaving the lower of each pair behind.
    for next in 1..layers.len() {
        let mut carried = layers[next];
        for layer in &mut layers[..next] {
            for lane in 0..LANES {
                let (a, b) = (layer[lane].0, carried[lane].0);
                layer[lane].0 = if a < b { a } else { b };
                carried[lane].0 = if b > a { b } else { a };
            }
        }
        layers[next] = carried;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rays pass exactly through every vertex and along every edge of an octahedron with whole-number corners.
    #[test]
    fn a_ray_through_an_edge_or_a_vertex_crosses_once() {
        let vertices = vec![[1., 5., 0.], [5., 1., 0.], [9., 5., 0.], [5., 9., 0.], [5., 5., 4.], [5., 5., -4.]];
        let triangles = (0..4).flat_map(|a| [[a, (a + 1) % 4, 4], [(a + 1) % 4, a, 5]]).collect();
        let axes = [[1., 0., 0.], [0., 1., 0.], [0., 0., 1.]];
        let lattice = Lattice { origin: [0.0; 3], axes, shift: [0.0; 3], size: [11, 11] };
        let mut lengths = [[0.0; 16]; 11];
        let measure = |bundle: Bundle| {
            for lane in 0..LANES {
                let ray =
                    bundle.layers.iter().map(|layer| layer[lane]).filter(|crossing| crossing.0 != Crossing::NONE.0);
                assert_eq!(ray.clone().map(|crossing| crossing.steps()[0]).sum::<f64>(), 0.0);
                lengths[bundle.row][bundle.first_column + lane] = ray.map(|c| -c.steps()[0] * c.depth()).sum();
            }
        };
        cast([&Mesh { vertices, triangles }, &Mesh::default()], &lattice, measure).unwrap();
        for (row, lengths) in lengths.iter().enumerate() {
            for (column, length) in lengths.iter().enumerate() {
                let expected = 2 * 4_usize.saturating_sub(row.abs_diff(5) + column.abs_diff(5));
                assert!((length - expected as f64).abs() < 1e-12, "ray {column}, {row} is {length} long");
            }
        }
    }
}
