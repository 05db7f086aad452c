//! Arithmetic on points and directions.

pub(crate) type Vector = [f64; 3];

#[inline]
pub(crate) fn add(a: Vector, b: Vector) -> Vector {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

#[inline]
pub(crate) fn sub(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline]
pub(crate) fn scale(a: Vector, factor: f64) -> Vector {
    [a[0] * factor, a[1] * factor, a[2] * factor]
}

#[inline]
pub(crate) fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline]
pub(crate) fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[inline]
pub(crate) fn length(a: Vector) -> f64 {
    dot(a, a).sqrt()
}

#[inline]
pub(crate) fn transform(rows: &[Vector; 3], a: Vector) -> Vector {
    [dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)]
}

#[inline]
pub(crate) fn determinant([a, b, c]: [Vector; 3]) -> f64 {
    dot(a, cross(b, c))
}

/// The triangle's normal, twice as long as the triangle's area.
#[inline]
pub(crate) fn normal([a, b, c]: [Vector; 3]) -> Vector {
    cross(sub(b, a), sub(c, a))
}

#[inline]
pub(crate) fn area(corners: [Vector; 3]) -> f64 {
    length(normal(corners)) / 2.0
}

#[inline]
pub(crate) fn centroid([a, b, c]: [Vector; 3]) -> Vector {
    scale(add(add(a, b), c), 1.0 / 3.0)
}

/// The signed volume of the tetrahedron between `apex` and a triangle.
#[inline]
pub(crate) fn cone_volume(apex: Vector, corners: [Vector; 3]) -> f64 {
    dot(sub(corners[0], apex), normal(corners)) * (1.0 / 6.0)
}

/// The point of the segment from `a` to `b` that is nearest to `point`.
#[inline]
pub(crate) fn nearest_on_segment(point: Vector, a: Vector, b: Vector) -> Vector {
    let along = sub(b, a);
    let share = dot(sub(point, a), along) / dot(along, along);
    if share > 0.0 { add(a, scale(along, share.min(1.0))) } else { a }
}
