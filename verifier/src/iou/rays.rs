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
/// Crossings are gathered for this many rays at a time, so memory does not grow with the lattice. Few stay in
/// the cache; many spare a large mesh from having its triangles set up again for each band.
const BAND_RAYS: [usize; 2] = [6 << 10, 48 << 10];
/// Two hollow parts.
const USUAL_DEPTH: usize = 8;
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
    let [columns, rows] = lattice.size;
    let band_rays = (meshes[0].triangles.len() + meshes[1].triangles.len()).clamp(BAND_RAYS[0], BAND_RAYS[1]);
    let band_rows = (band_rays / columns).clamp(1, rows);
    let mut slicers = meshes.map(|mesh| Slicer::new(mesh, lattice, band_rows));
    let mut band = Band::new(columns, band_rows);
    let mut work = 0;
    for first_row in (0..rows).step_by(band_rows) {
        band.first_row = first_row;
        for (slicer, mesh) in slicers.iter_mut().zip([0, Crossing::SECOND_MESH]) {
            let cuts = slicer.cut(first_row..first_row + band_rows, |segment| work += band.add(segment, mesh));
            work += cuts as u64;
        }
        if let Some(side) = band.overflow {
            return Err(IouError::TooDeep { side });
        }
        band.drain(&mut visit);
    }
    Ok(work)
}

/// The crossings of some rows, as they are gathered.
struct Band {
    first_row: usize,
    bundles_per_row: usize,
    counts: Vec<[u16; LANES]>,
    bundles: Vec<Vec<Layer>>,
    touched: Vec<usize>,
    /// The mesh that has most of the crossings on a ray with too many.
    overflow: Option<Side>,
}

impl Band {
    fn new(columns: usize, rows: usize) -> Self {
        let bundles_per_row = columns.div_ceil(LANES);
        let (counts, bundles) = (vec![[0; LANES]; bundles_per_row * rows], vec![Vec::new(); bundles_per_row * rows]);
        Self { first_row: 0, bundles_per_row, counts, bundles, touched: Vec::new(), overflow: None }
    }

    /// Adds a crossing for each of the segment's rays, and returns how many they are.
    #[inline(always)]
    fn add(&mut self, Segment { row, columns, ends: [from, to], leaving }: Segment, mesh: u64) -> u64 {
        let flags = (u64::from(leaving) * Crossing::LEAVING) | mesh;
        let slope = (to[1] - from[1]) / (to[0] - from[0]);
        let first_bundle = (row - self.first_row) * self.bundles_per_row;
        for column in columns.clone() {
            let (bundle, lane) = (first_bundle + column as usize / LANES, column as usize % LANES);
            let count = usize::from(self.counts[bundle][lane]);
            if count == self.bundles[bundle].len() && !self.deepen(bundle, lane) {
                break;
            }
            self.bundles[bundle][count][lane] = Crossing::new(from[1] + (f64::from(column) - from[0]) * slope, flags);
            self.counts[bundle][lane] += 1;
        }
        columns.len() as u64
    }

    /// Gives a bundle another layer, unless it has too many.
    fn deepen(&mut self, bundle: usize, lane: usize) -> bool {
        let layers = &mut self.bundles[bundle];
        if layers.len() == MAX_CROSSINGS {
            self.overflow.get_or_insert_with(|| deeper_side(layers, lane));
            return false;
        }
        if layers.is_empty() {
            self.touched.push(bundle);
            layers.reserve(USUAL_DEPTH);
        }
        layers.push([Crossing::NONE; LANES]);
        true
    }

    fn drain(&mut self, mut visit: impl FnMut(Bundle)) {
        self.touched.sort_unstable();
        for bundle in self.touched.drain(..) {
            let layers = &mut self.bundles[bundle];
            sort_lanes(layers);
            let (row, first_column) =
                (self.first_row + bundle / self.bundles_per_row, bundle % self.bundles_per_row * LANES);
            visit(Bundle { row, first_column, layers });
            layers.clear();
            self.counts[bundle] = [0; LANES];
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
