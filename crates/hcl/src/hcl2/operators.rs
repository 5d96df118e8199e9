//! Arithmetic, comparison and logic.

use hcl_edit::expr::{BinaryOp, BinaryOperator, UnaryOp, UnaryOperator};

use super::expression::Evaluator;
use super::fault::{Fault, Locate, Outcome};
use crate::{Number, Value};

impl Evaluator<'_> {
    pub fn unary(&mut self, operation: &UnaryOp) -> Outcome<Value> {
        let operand = self.eval(&operation.expr)?;
        match *operation.operator {
            UnaryOperator::Not => Ok((!operand.to_bool()?).into()),
            UnaryOperator::Neg => apply(&0.into(), BinaryOperator::Minus, &operand),
        }
    }

    pub fn binary(&mut self, operation: &BinaryOp) -> Outcome<Value> {
        let (left, right) = (self.eval(&operation.lhs_expr)?, self.eval(&operation.rhs_expr)?);
        apply(&left, *operation.operator, &right).at(&operation.operator)
    }
}

fn apply(left: &Value, operator: BinaryOperator, right: &Value) -> Outcome<Value> {
    use BinaryOperator::*;
    let numbers = || -> Outcome<_> { Ok((left.to_number()?, right.to_number()?)) };
    let order = || numbers().map(|(left, right)| left.cmp(&right));
    match operator {
        Eq => Ok((left == right).into()),
        NotEq => Ok((left != right).into()),
        And => Ok((left.to_bool()? & right.to_bool()?).into()),
        Or => Ok((left.to_bool()? | right.to_bool()?).into()),
        Less => Ok(order()?.is_lt().into()),
        LessEq => Ok(order()?.is_le().into()),
        Greater => Ok(order()?.is_gt().into()),
        GreaterEq => Ok(order()?.is_ge().into()),
        Plus => calculate(numbers()?, i64::checked_add, |a, b| a + b),
        Minus => calculate(numbers()?, i64::checked_sub, |a, b| a - b),
        Mul => calculate(numbers()?, i64::checked_mul, |a, b| a * b),
        Div | Mod if right.to_i64() == Ok(0) => Err(Fault::new("division by zero")),
        Div => calculate(numbers()?, |a, b| (a.checked_rem(b)? == 0).then(|| a / b), |a, b| a / b),
        Mod => calculate(numbers()?, i64::checked_rem, |a, b| a % b),
    }
}

fn calculate(
    (left, right): (Number, Number),
    exact: fn(i64, i64) -> Option<i64>,
    inexact: fn(f64, f64) -> f64,
) -> Outcome<Value> {
    match left.as_i64().zip(right.as_i64()).and_then(|(left, right)| exact(left, right)) {
        Some(int) => Ok(int.into()),
        None => from_float(inexact(left.as_f64(), right.as_f64())),
    }
}

/// The result of a calculation, less its rounding noise: Nomad computes with far more digits, so
/// `100 * 1.1` is the whole number 110 there.
pub(super) fn from_float(float: f64) -> Outcome<Value> {
    let short: f64 = format!("{float:.14e}").parse().unwrap_or(float);
    let is_noise = (short - float).abs() <= float.abs() * 2.0 * f64::EPSILON;
    let number = Number::from_f64(if is_noise { short } else { float });
    number.map(Value::Number).ok_or_else(|| Fault::new("the result is not a finite number"))
}
