//! Which slots of a thread's accumulators each step reads.

use serde::Deserialize;
use tile_cuda::__private::{FragmentPlan, Major, Order};
use tile_cuda::ElementType;
use tile_cuda::blocks::AccumulatorTile;
use tile_cuda::prelude::*;

use crate::{stream, table};

/// `[step][position]`
type Slots = Vec<Vec<usize>>;

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    kind: Kind,
    interleave: Option<usize>,
    warp_shape: [usize; 3],
    operator_shape: [usize; 3],
    operator_fragment_elements: usize,
    operator_count: [usize; 2],
    elements_per_access: usize,
    iterations: usize,
    fragment_elements: usize,
    accumulator_elements: usize,
    divisible: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Kind {
    Real { indices: Slots },
    Complex { real_index: usize, imaginary_index: usize, real: Slots, imag: Slots },
    Gaussian { part_index: [usize; 3], part1: Slots, part2: Slots, part3: Slots },
}

impl Row {
    /// Where each plane starts, and its slots.
    fn planes(&self) -> Vec<(usize, &Slots)> {
        match &self.kind {
            Kind::Real { indices } => vec![(0, indices)],
            Kind::Complex { real_index, imaginary_index, real, imag } => {
                vec![(*real_index, real), (*imaginary_index, imag)]
            }
            Kind::Gaussian { part_index, part1, part2, part3 } => {
                part_index.iter().copied().zip([part1, part2, part3]).collect()
            }
        }
    }

    /// What the steps yield, one after another, when each slot holds its `content`.
    fn values(&self) -> Vec<Complex64> {
        let planes: Vec<_> = self.planes().iter().map(|(_, slots)| slots.concat()).collect();
        let value = |index: usize| match planes.iter().map(|slots| content(slots[index])).collect::<Vec<_>>()[..] {
            [real] => real.into(),
            [real, imaginary] => Complex::new(real, imaginary),
            [first, second, third] => Complex::new(first - third, first + second),
            _ => unreachable!(),
        };
        (0..planes[0].len()).map(value).collect()
    }
}

/// Distinct, exact even in `f16`, and not linear, so that the difference of two planes depends on the slot.
fn content(slot: usize) -> f64 {
    (slot * 37 % 1021) as f64
}

#[test]
fn every_row() {
    table::check("fragment_iterator", |row: Row| {
        let planes = row.planes();
        let element = if planes.len() == 1 { ElementType::F32 } else { ElementType::ComplexF32 };
        let order = row.interleave.map_or(Order::ROW_MAJOR, |interleave| Order { major: Major::Column, interleave });
        let [warp, operator] = [row.warp_shape, row.operator_shape].map(|[m, n, _]| [m, n]);
        let plan = FragmentPlan::new(element, planes.len() == 3, order, warp, operator);
        assert_eq!(plan.is_ok(), row.divisible.unwrap_or(true), "{:?}", plan.err());
        let Ok(plan) = plan else { return };

        plan.check_operator_fragment(row.operator_fragment_elements).unwrap();
        assert_eq!(
            (plan.operators(), FragmentPlan::ELEMENTS_PER_ACCESS),
            (row.operator_count, row.elements_per_access)
        );
        assert_eq!((plan.steps.size(), plan.positions.size()), (row.iterations, row.fragment_elements));
        assert_eq!(plan.planes * plan.plane_length(), row.accumulator_elements);
        for (plane, (start, slots)) in planes.into_iter().enumerate() {
            let step = |step| (0..row.fragment_elements).map(|position| plan.slot(plane, step, position)).collect();
            assert_eq!((plan.slot(plane, 0, 0), &(0..row.iterations).map(step).collect()), (start, slots));
        }
    });
}

tile! {
    struct Real1: FragmentIterator { warp_shape: [8, 32, 4], operator_shape: [8, 8, 4], element: f32, layout: RowMajor }
    struct Real2: FragmentIterator {
        warp_shape: [64, 32, 4], operator_shape: [8, 8, 4], element: f64, layout: RowMajor,
    }
    struct Real3: FragmentIterator {
        warp_shape: [16, 16, 8], operator_shape: [16, 8, 8], element: f16, layout: RowMajor,
    }
    struct Real4: FragmentIterator {
        warp_shape: [32, 16, 16], operator_shape: [16, 8, 16], element: i32, layout: RowMajor,
    }
    struct Real5: FragmentIterator {
        warp_shape: [16, 128, 32], operator_shape: [16, 8, 16], element: f32, layout: RowMajor,
    }
    struct Planar1: FragmentIterator {
        warp_shape: [16, 8, 8], operator_shape: [8, 8, 4], element: Complex32, layout: RowMajor,
    }
    struct Planar2: FragmentIterator {
        warp_shape: [128, 16, 8], operator_shape: [8, 8, 4], element: Complex64, layout: RowMajor, imaginary_index: 64,
        operator_fragment_elements: 2,
    }
    struct Planar3: FragmentIterator {
        warp_shape: [128, 16, 8], operator_shape: [16, 8, 4], element: Complex32, layout: RowMajor,
    }
    struct Planar4: FragmentIterator {
        warp_shape: [64, 64, 32], operator_shape: [16, 8, 8], element: Complex64, layout: RowMajor,
    }
    struct Planar5: FragmentIterator {
        warp_shape: [16, 128, 32], operator_shape: [16, 8, 16], element: Complex32, layout: RowMajor,
    }
    struct Gauss1: FragmentIterator {
        warp_shape: [8, 8, 8], operator_shape: [8, 8, 4], element: Complex32, layout: RowMajor, gaussian: true,
    }
    struct Gauss2: FragmentIterator {
        warp_shape: [16, 16, 16], operator_shape: [8, 8, 4], element: Complex64, layout: RowMajor, gaussian: true,
    }
    struct Gauss3: FragmentIterator {
        warp_shape: [64, 16, 16], operator_shape: [8, 8, 4], element: Complex32, layout: RowMajor, gaussian: true,
    }
    struct Gauss4: FragmentIterator {
        warp_shape: [16, 128, 8], operator_shape: [8, 8, 4], element: Complex64, layout: RowMajor, gaussian: true,
    }
    struct Gauss5: FragmentIterator {
        warp_shape: [32, 8, 16], operator_shape: [16, 8, 8], element: Complex32, layout: RowMajor, gaussian: true,
    }
    struct Groups1: FragmentIterator {
        warp_shape: [16, 32, 64], operator_shape: [8, 8, 4], element: i32, layout: ColumnMajorInterleaved<32>,
    }
    struct Groups2: FragmentIterator {
        warp_shape: [64, 64, 64], operator_shape: [16, 8, 4], element: i32, layout: ColumnMajorInterleaved<32>,
    }
    struct Groups3: FragmentIterator {
        warp_shape: [32, 32, 64], operator_shape: [16, 8, 16], element: i32, layout: ColumnMajorInterleaved<32>,
    }
    struct Groups4: FragmentIterator {
        warp_shape: [48, 96, 64], operator_shape: [8, 8, 16], element: i32, layout: ColumnMajorInterleaved<32>,
    }
    struct Groups5: FragmentIterator {
        warp_shape: [64, 64, 128], operator_shape: [16, 8, 64], element: i32, layout: ColumnMajorInterleaved<64>,
    }

    struct Walk: CustomKernel {
        uses: [
            Real1, Real2, Real3, Real4, Real5, Planar1, Planar2, Planar3, Planar4, Planar5, Gauss1, Gauss2, Gauss3,
            Gauss4, Gauss5, Groups1, Groups2, Groups3, Groups4, Groups5,
        ],
        threads: 1,
        arguments: { contents: Slice<f32>, values: SliceMut<Complex64> },
        helpers: r#"
            template <class T>
            TILE_DEVICE Complex<f64> widen(T value) { return static_cast<f32>(value); }
            template <class T>
            TILE_DEVICE Complex<f64> widen(Complex<T> value) { return Complex<f64>(value); }

            struct Output {
                Slice<Complex<f64>> values;
                int count;

                template <class T, int N>
                TILE_DEVICE void add(const Vector<T, N>& fragment) {
                    for (int index = 0; index < N; ++index) values[count++] = widen(fragment.get(index));
                }
            };

            // Forwards, then backwards by an index offset, then all at once.
            template <class Iterator>
            TILE_DEVICE void walk(Slice<const f32> contents, Output& output) {
                typename Iterator::AccumulatorTile sums{};
                using Part = typename Iterator::AccumulatorTile::Element;
                for (int slot = 0; slot < sums.LENGTH; ++slot) sums.set(slot, Part(contents[slot]));
                Iterator iterator(sums);
                for (int step = 0; step < Iterator::ITERATIONS; ++step, ++iterator) output.add(iterator.load());
                for (int step = 0; step < Iterator::ITERATIONS; ++step, --iterator) output.add(iterator.load(-1));
                output.add(iterator.load_all());
            }

            template <class... Iterators>
            TILE_DEVICE void walk_all(Slice<const f32> contents, Slice<Complex<f64>> values) {
                Output output{values, 0};
                (walk<Iterators>(contents, output), ...);
            }
        "#,
        body: r#"
            walk_all<Real1, Real2, Real3, Real4, Real5, Planar1, Planar2, Planar3, Planar4, Planar5, Gauss1, Gauss2,
                     Gauss3, Gauss4, Gauss5, Groups1, Groups2, Groups3, Groups4, Groups5>(contents, values);
        "#,
    }
}

/// The numbers that the declared iterators hold and yield.
trait Number: Copy {
    fn narrow(value: f64) -> Self;
    fn widen(self) -> Complex64;
}

macro_rules! numbers {
    ($($number:ty: $narrow:expr, $widen:expr;)*) => {$(
        impl Number for $number {
            fn narrow(value: f64) -> Self {
                $narrow(value)
            }

            fn widen(self) -> Complex64 {
                $widen(self).into()
            }
        }
    )*};
}

numbers! {
    f16: f16::from_f64, f64::from;
    f32: |value| value as f32, f64::from;
    f64: f64::from, f64::from;
    i32: |value| value as i32, f64::from;
    Complex32: |value| Complex::from(value as f32), |value: Self| Complex64::new(value.re.into(), value.im.into());
    Complex64: Complex::from, Complex64::from;
}

fn widened<T: Number>(fragments: impl Iterator<Item = impl IntoIterator<Item = T>>) -> Vec<Complex64> {
    fragments.flatten().map(T::widen).collect()
}

#[test]
fn five_rows_of_each_kind_through_the_macro() -> tile_cuda::Result<()> {
    let mut expected = Vec::new();
    macro_rules! rows {
        ($($iterator:ident $id:literal,)*) => {$(
            let row: Row = table::row(include_str!("../../tables/fragment_iterator.jsonl"), $id);
            assert_eq!(($iterator::OPERATOR_COUNT, $iterator::ITERATIONS), (row.operator_count, row.iterations), $id);
            let sums: AccumulatorTile<$iterator> =
                (0..row.accumulator_elements).map(content).map(Number::narrow).collect();
            let iterator = $iterator::new(sums);
            let forwards = widened(iterator.clone());
            assert_eq!((&forwards, &widened([iterator.load_all()].into_iter())), (&row.values(), &row.values()), $id);
            expected.extend([forwards, widened(iterator.rev()), row.values()].concat());
        )*};
    }
    rows! {
        Real1 "e887cfa0", Real2 "79580484", Real3 "1b6ad2c7", Real4 "79d3abd6", Real5 "05e74044",
        Planar1 "c58d77dd", Planar2 "df8ad6ad", Planar3 "9c049924", Planar4 "70d48b9b", Planar5 "857798f4",
        Gauss1 "f78bc56d", Gauss2 "0966f00e", Gauss3 "39c5e6c0", Gauss4 "865117e9", Gauss5 "7bb56687",
        Groups1 "e6f8c5f0", Groups2 "f9b1c49a", Groups3 "9d43336a", Groups4 "ee4a02b3", Groups5 "547fe843",
    }

    let stream = stream(Walk::CUDA);
    let contents = stream.upload(&(0..3 * 1024).map(|slot| content(slot) as f32).collect::<Vec<_>>())?;
    let mut values = stream.zeros(expected.len())?;
    let arguments = Walk { contents: contents.as_slice(), values: values.as_mut_slice() };
    // SAFETY: `contents` is as long as any accumulators can be, and `values` holds three passes of each iterator.
    unsafe { Walk::load(stream.device())?.launch(&stream, [1], arguments)? };
    assert_eq!(stream.download(&values)?, expected);
    Ok(())
}

#[test]
fn it_steps_both_ways_and_knows_its_length() {
    type Sums = tile_cuda::blocks::FragmentIterator<tile_cuda::blocks::TensorOpPolicy<i32, RowMajor, 32, 8, 8, 8>>;
    let mut steps = Sums::new([0, 1, 2, 3, 4, 5, 6, 7].into());
    assert_eq!((steps.len(), steps.load(-1), steps.load(4), steps.load(3)), (4, None, None, Some([6, 7].into())));
    steps.step_forward();
    assert_eq!((steps.next(), steps.next_back(), steps.len()), (Some([2, 3].into()), Some([6, 7].into()), 1));
    steps.step_back();
    assert_eq!((steps.load(-1), steps.load(isize::MAX)), (Some([0, 1].into()), None));
    assert!(steps.by_ref().flatten().eq(2..6));
    assert_eq!((steps.next(), steps.next_back(), steps.len()), (None, None, 0));
}
