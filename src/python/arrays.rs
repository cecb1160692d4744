//! NumPy's arrays as the crate's, and back.

use ndarray::{ArrayD, ArrayViewD};
use numpy::{Element, PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::base::arrays::{copy, copy_checked, narrow};
use crate::base::error::{Result, refuse};
use crate::base::memory::check_fits;
use crate::{Costs, Label};

pub type Object<'py> = PyResult<Bound<'py, PyAny>>;
pub type Floats<'py> = PyReadonlyArrayDyn<'py, f64>;
pub type Integers<'py> = PyReadonlyArrayDyn<'py, i64>;
pub type Unary<'py> = Either<'py, f32, f64>;
pub type Labels<'py> = Either<'py, i32, i64>;

/// An array of one of two types.
pub enum Either<'py, Narrow: Element, Wide: Element> {
    Narrow(PyReadonlyArrayDyn<'py, Narrow>),
    Wide(PyReadonlyArrayDyn<'py, Wide>),
}

// Deriving this would build an exception for every array of the second type.
impl<'py, Narrow: Element, Wide: Element> FromPyObject<'_, 'py> for Either<'py, Narrow, Wide> {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(match given.cast::<PyArrayDyn<Narrow>>() {
            Ok(array) => Self::Narrow(array.try_readonly()?),
            Err(_) => Self::Wide(given.extract()?),
        })
    }
}

impl Labels<'_> {
    /// A copy of the labels. Read in place, they could be changed by another thread after the check.
    pub fn get(&self, name: &'static str) -> Result<ArrayD<Label>> {
        match self {
            Self::Narrow(array) => copy_labels(name, array.as_array()),
            Self::Wide(array) => copy_labels(name, array.as_array()),
        }
    }
}

fn copy_labels<T: Copy + Into<i64> + Sync>(
    name: &'static str,
    given: ArrayViewD<T>,
) -> Result<ArrayD<Label>> {
    let convert = |label: T| narrow(label.into());
    let (labels, wrong) = copy_checked(name, given.view(), convert, |label| label != Label::MAX)?;
    if let Some(&label) = wrong.and_then(|at| given.iter().nth(at)) {
        refuse!(name, "{} is out of range", label.into());
    }
    Ok(ArrayD::from_shape_vec(given.shape(), labels).expect("same size"))
}

/// A copy in C order. A broadcast array can be far larger than memory.
pub fn owned(name: &str, array: &Integers) -> Result<ArrayD<i64>> {
    Ok(ArrayD::from_shape_vec(array.dims(), copy(name, array.as_array())?).expect("same size"))
}

/// A copy for NumPy.
pub fn export<'py, T: Element>(py: Python<'py>, shape: &[usize], data: &[T]) -> Object<'py> {
    check_fits("a copy of the model", size_of_val(data) as f64)?;
    Ok(PyArray1::from_slice(py, data).reshape(shape)?.into_any())
}

pub fn export_costs<'py>(py: Python<'py>, costs: &Costs) -> Object<'py> {
    export(py, costs.shape(), costs.all())
}
