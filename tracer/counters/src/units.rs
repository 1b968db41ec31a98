//! Arithmetic on values that differ from one hardware unit to the next.

use std::collections::BTreeMap;

use crate::error::Error;
use crate::expression::{Dimension, Operator, Place, Reduction};
use crate::layout::Node;
use crate::line::{Line, Value};

impl Value {
    pub fn number(node: usize) -> Self {
        Self::Units(vec![(Place::default(), node)])
    }

    pub fn sum(self, line: &mut Line) -> Result<usize, Error> {
        self.reduce_all(Reduction::Sum, line)
    }

    /// One value for each place in the dimensions that are not listed.
    pub fn reduce(self, how: Reduction, dimensions: &[Dimension], line: &mut Line) -> Result<Self, Error> {
        if Dimension::ALL.iter().all(|dimension| dimensions.contains(dimension)) {
            return self.reduce_all(how, line).map(Self::number);
        }
        let mut groups: BTreeMap<Place, Vec<usize>> = BTreeMap::new();
        for (mut place, node) in self.units(line, |_| true)? {
            dimensions.iter().for_each(|&dimension| place[dimension as usize] = 0);
            groups.entry(place).or_default().push(node);
        }
        let reduced = groups.into_iter().map(|(place, nodes)| Ok((place, line.push(Node::Reduce(how, nodes))?)));
        reduced.collect::<Result<_, _>>().map(Self::Units)
    }

    pub fn select(self, chosen: &[(Dimension, Vec<u32>)], line: &mut Line) -> Result<Self, Error> {
        for (dimension, indices) in chosen {
            let last = self.last(*dimension);
            if let Some(&index) = indices.iter().find(|&&index| index > last) {
                return Err(Error::Units(format!("{} goes from 0 to {last}, not to {index}", dimension.name())));
            }
        }
        let units =
            self.units(line, |place| chosen.iter().all(|(it, indices)| indices.contains(&place[*it as usize])))?;
        if units.is_empty() {
            return Err(Error::Units("select() leaves no unit".into()));
        }
        Ok(Self::Units(units))
    }

    /// Unit by unit. A plain number goes with each unit of the other side.
    pub fn apply(operator: Operator, left: Self, right: Self, line: &mut Line) -> Result<Self, Error> {
        let (left, right) = (left.units(line, |_| true)?, right.units(line, |_| true)?);
        if left.len() != right.len() && left.len().min(right.len()) > 1 {
            let (left, right) = (left.len(), right.len());
            return Err(Error::Units(format!("one operand has {left} units and the other {right}; reduce() them")));
        }
        let places = if left.len() < right.len() { &right } else { &left };
        let pairs = places.iter().zip(left.iter().cycle().zip(right.iter().cycle()));
        let results = pairs.map(|(unit, (a, b))| Ok((unit.0, line.push(Node::Apply(operator, a.1, b.1))?)));
        results.collect::<Result<_, _>>().map(Self::Units)
    }

    /// Each unit's node, by XCC, then instance, then engine. A plain number has none.
    pub fn apart(self, line: &mut Line) -> Result<Vec<(Place, usize)>, Error> {
        self.units(line, |_| true).map(|units| if units.len() > 1 { units } else { Vec::new() })
    }

    fn reduce_all(self, how: Reduction, line: &mut Line) -> Result<usize, Error> {
        let operands: Vec<usize> = match self {
            Self::Units(units) => units.into_iter().map(|(_, node)| node).collect(),
            Self::Counter { inputs, .. } if how == Reduction::Sum => {
                inputs.into_iter().map(|input| line.inputs[input].node).collect()
            }
            Self::Counter { inputs, engines, .. } => {
                let units = inputs.into_iter().flat_map(|input| (0..engines).map(move |engine| (input, engine)));
                let across_xccs = units.map(|(input, engine)| {
                    let reading = line.reading(input, (engines > 1).then_some(engine));
                    line.push(Node::AcrossXccs(how, reading))
                });
                across_xccs.collect::<Result<_, _>>()?
            }
        };
        line.count_operations(operands.len() - 1)?;
        if let [only] = operands[..] { Ok(only) } else { line.push(Node::Reduce(how, operands)) }
    }

    fn units(self, line: &mut Line, is_wanted: impl Fn(&Place) -> bool) -> Result<Vec<(Place, usize)>, Error> {
        let (inputs, xccs, engines) = match self {
            Self::Counter { inputs, xccs, engines } => (inputs, xccs, engines),
            Self::Units(units) => {
                line.count_operations(units.len() - 1)?;
                return Ok(units.into_iter().filter(|(place, _)| is_wanted(place)).collect());
            }
        };
        let mut units = Vec::new();
        for xcc in 0..xccs {
            for (instance, &input) in (0..).zip(&inputs) {
                for engine in (0..engines).filter(|&engine| is_wanted(&[xcc, instance, engine])) {
                    let reading = line.reading(input, (engines > 1).then_some(engine));
                    units.push(([xcc, instance, engine], line.push(Node::OfXcc(xcc as usize, reading))?));
                }
            }
        }
        Ok(units)
    }

    fn last(&self, dimension: Dimension) -> u32 {
        match self {
            Self::Counter { inputs, xccs, engines } => [*xccs, inputs.len() as u32, *engines][dimension as usize] - 1,
            Self::Units(units) => units.iter().map(|(place, _)| place[dimension as usize]).max().unwrap_or(0),
        }
    }
}

impl Line {
    /// Gives each column its units' values beside their sum.
    pub fn keep_units(&mut self) -> Result<(), Error> {
        for item in 0..self.items.len() {
            if let Some(value) = self.items[item].value.take() {
                self.items[item].column.units = value.apart(self)?;
            }
        }
        Ok(())
    }
}
