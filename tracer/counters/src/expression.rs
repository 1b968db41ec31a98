//! Parses a formula into postfix steps. A flat list keeps a long sum from becoming a deep tree.

use serde::{Deserialize, Serialize};

use crate::MAX_DEPTH;
use crate::request::is_name_char;

#[derive(Debug, PartialEq)]
pub(crate) enum Step<'a> {
    Number(f64),
    Name {
        name: &'a str,
        instance: Option<u32>,
    },
    Reduce {
        how: Reduction,
        name: &'a str,
        over: Over,
    },
    /// Of the two values before it.
    Apply(Operator),
}

/// The values of a hardware counter that a reduction chooses among.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Over {
    /// rocprofv2's `max(X,n)`: the first n instances or all, each already summed over shader engines and XCCs.
    Instances(Option<u32>),
    /// rocprofv3's `reduce(X,max)`: every hardware unit by itself.
    Units,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reduction {
    Sum,
    Mean,
    Min,
    Max,
}

pub(crate) fn parse(formula: &str) -> Result<Vec<Step<'_>>, String> {
    let mut parser = Parser { rest: formula.trim_start(), steps: Vec::new() };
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
        while let Some(operator) = self.operator([('*', Operator::Multiply), ('/', Operator::Divide)]) {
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
            self.name_or_call()?
        };
        self.steps.push(step);
        Ok(())
    }

    fn name_or_call(&mut self) -> Result<Step<'a>, String> {
        let name = self.name()?;
        if self.eat('[') {
            let instance = Some(self.integer()?);
            self.require(']')?;
            return Ok(Step::Name { name, instance });
        }
        if !self.eat('(') {
            return Ok(Step::Name { name, instance: None });
        }
        if name == "reduce" {
            let name = self.name()?;
            self.require(',')?;
            let how = reduction(self.name()?)?;
            self.require(')')?;
            return Ok(Step::Reduce { how, name, over: Over::Units });
        }
        let how = reduction(name)?;
        let name = self.name()?;
        let count = self.eat(',').then(|| self.integer()).transpose()?;
        if count == Some(0) {
            return Err(format!("`{name}` is reduced over 0 instances"));
        }
        self.require(')')?;
        Ok(Step::Reduce { how, name, over: Over::Instances(count) })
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
