//! Parses a formula into postfix steps. A flat list keeps a long sum from becoming a deep tree.

use serde::{Deserialize, Serialize};

use crate::MAX_DEPTH;
use crate::definition::Dialect;
use crate::request::is_name_char;

#[derive(Debug, PartialEq)]
pub(crate) enum Step<'a> {
    Number(f64),
    /// A counter's value on each unit, or a metric's.
    Name {
        name: &'a str,
        instance: Option<u32>,
    },
    /// rocprofv2's `max(X,n)`: over the first n instances or all, each already summed over shader engines and XCCs.
    OverInstances {
        how: Reduction,
        name: &'a str,
        count: Option<u32>,
    },
    Accumulate {
        name: &'a str,
        resolution: Resolution,
    },
    /// Of the value before it.
    Reduce(Reduction, Vec<Dimension>),
    /// Those units of the value before it that have one of the indices in each dimension.
    Select(Vec<(Dimension, Vec<u32>)>),
    /// Of the two values before it.
    Apply(Operator),
}

/// A way in which the units of a block are numbered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dimension {
    Xcc,
    Instance,
    ShaderEngine,
}

/// A unit's index in each [`Dimension`]. It is 0 in one that the value does not have, or no longer has.
pub(crate) type Place = [u32; Dimension::ALL.len()];

impl Dimension {
    pub const ALL: [Self; 3] = [Self::Xcc, Self::Instance, Self::ShaderEngine];

    pub fn name(self) -> &'static str {
        ["DIMENSION_XCC", "DIMENSION_INSTANCE", "DIMENSION_SHADER_ENGINE"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Resolution {
    High,
    Low,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    DivideOrZero,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reduction {
    Sum,
    Mean,
    Min,
    Max,
}

pub(crate) fn parse(formula: &str, dialect: Dialect) -> Result<Vec<Step<'_>>, String> {
    let mut parser =
        Parser { rest: formula.trim_start(), steps: Vec::new(), dialect, keeps_units: dialect == Dialect::Yaml };
    parser.sum(0)?;
    if parser.rest.is_empty() { Ok(parser.steps) } else { Err(parser.expected("an operator")) }
}

fn reduction(name: &str) -> Result<Reduction, String> {
    match name {
        "sum" => Ok(Reduction::Sum),
        "avr" => Ok(Reduction::Mean),
        "min" => Ok(Reduction::Min),
        "max" => Ok(Reduction::Max),
        _ => Err(format!("`{name}` is not one of the functions sum, avr, min and max")),
    }
}

struct Parser<'a> {
    /// Never starts with white space.
    rest: &'a str,
    steps: Vec<Step<'a>>,
    dialect: Dialect,
    /// Whether a name has a value for each unit: everywhere in YAML, and in XML inside `reduce` and `select`.
    keeps_units: bool,
}

impl<'a> Parser<'a> {
    fn sum(&mut self, depth: usize) -> Result<(), String> {
        self.product(depth)?;
        while let Some(operator) = self.operator([('+', Operator::Add), ('-', Operator::Subtract)]) {
            self.product(depth)?;
            self.steps.push(Step::Apply(operator));
        }
        Ok(())
    }

    fn product(&mut self, depth: usize) -> Result<(), String> {
        self.factor(depth)?;
        let divide = if self.dialect == Dialect::Yaml { Operator::DivideOrZero } else { Operator::Divide };
        while let Some(operator) = self.operator([('*', Operator::Multiply), ('/', divide)]) {
            self.factor(depth)?;
            self.steps.push(Step::Apply(operator));
        }
        Ok(())
    }

    fn factor(&mut self, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("it nests deeper than the limit of {MAX_DEPTH}"));
        }
        if self.eat('(') {
            self.sum(depth + 1)?;
            return self.require(')');
        }
        if self.eat('-') {
            self.steps.push(Step::Number(0.0));
            self.factor(depth + 1)?;
            self.steps.push(Step::Apply(Operator::Subtract));
            return Ok(());
        }
        let step = if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            Step::Number(self.number()?)
        } else {
            self.name_or_call(depth)?
        };
        self.steps.push(step);
        self.steps.extend((!self.keeps_units).then(|| Step::Reduce(Reduction::Sum, Dimension::ALL.into())));
        Ok(())
    }

    fn name_or_call(&mut self, depth: usize) -> Result<Step<'a>, String> {
        let name = self.name()?;
        if !self.eat('(') {
            let instance = self.eat('[').then(|| self.integer()).transpose()?;
            instance.map_or(Ok(()), |_| self.require(']'))?;
            return Ok(Step::Name { name, instance });
        }
        let step = match name {
            "reduce" => {
                self.units(depth)?;
                let how = reduction(self.name()?)?;
                Step::Reduce(how, if self.eat(',') { self.list(Self::dimension)? } else { Dimension::ALL.into() })
            }
            "select" => {
                self.units(depth)?;
                Step::Select(self.list(|parser| {
                    let dimension = parser.dimension()?;
                    parser.require('=')?;
                    Ok((dimension, parser.list(Self::integer)?))
                })?)
            }
            "accumulate" => self.accumulation()?,
            _ => {
                let (how, name) = (reduction(name)?, self.name()?);
                let count = self.eat(',').then(|| self.integer()).transpose()?;
                if count == Some(0) {
                    return Err(format!("`{name}` is reduced over 0 instances"));
                }
                Step::OverInstances { how, name, count }
            }
        };
        self.require(')').map(|()| step)
    }

    /// The first argument of `reduce` or `select`, and its comma.
    fn units(&mut self, depth: usize) -> Result<(), String> {
        let outside = std::mem::replace(&mut self.keeps_units, true);
        self.sum(depth + 1)?;
        self.keeps_units = outside;
        self.require(',')
    }

    fn accumulation(&mut self) -> Result<Step<'a>, String> {
        let name = self.name()?;
        self.require(',')?;
        match self.name()? {
            "HIGH_RES" => Ok(Step::Accumulate { name, resolution: Resolution::High }),
            "LOW_RES" => Ok(Step::Accumulate { name, resolution: Resolution::Low }),
            "NONE" => Ok(Step::Name { name, instance: None }),
            other => Err(format!("`{other}` is not one of HIGH_RES, LOW_RES and NONE")),
        }
    }

    fn dimension(&mut self) -> Result<Dimension, String> {
        let name = self.name()?;
        let found = Dimension::ALL.into_iter().find(|dimension| dimension.name() == name);
        found.ok_or_else(|| format!("`{name}` is not one of {}", Dimension::ALL.map(Dimension::name).join(", ")))
    }

    /// `[a, b, ...]`
    fn list<T>(&mut self, mut element: impl FnMut(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        self.require('[')?;
        let mut elements = vec![element(self)?];
        while self.eat(',') {
            elements.push(element(self)?);
        }
        self.require(']').map(|()| elements)
    }

    fn name(&mut self) -> Result<&'a str, String> {
        match self.take_while(is_name_char) {
            "" => Err(self.expected("a name or a number")),
            name => Ok(name),
        }
    }

    fn number(&mut self) -> Result<f64, String> {
        let mut previous = ' ';
        let text = self.take_while(|c| {
            let signs_exponent = matches!(c, '+' | '-') && matches!(previous, 'e' | 'E');
            previous = c;
            is_name_char(c) || c == '.' || signs_exponent
        });
        text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| format!("`{text}` is not a number"))
    }

    fn integer(&mut self) -> Result<u32, String> {
        let missing = self.expected("a whole number");
        self.take_while(|c| c.is_ascii_digit()).parse().map_err(|_| missing)
    }

    fn operator(&mut self, choices: [(char, Operator); 2]) -> Option<Operator> {
        choices.into_iter().find_map(|(symbol, operator)| self.eat(symbol).then_some(operator))
    }

    fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        taken
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn require(&mut self, symbol: char) -> Result<(), String> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.chars().take(20).collect::<String>().as_str() {
            "" => format!("expected {what} at the end"),
            found => format!("expected {what} at `{}`", found.escape_debug()),
        }
    }
}
