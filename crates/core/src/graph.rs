//! Puts things in an order in which each comes after what it needs.

use std::{cmp::Reverse, collections::BinaryHeap};

/// Each of these needs the next, and the last is the first again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cycle(pub Vec<usize>);

/// Orders the indices below `len` so that each follows those that it `needs`. Otherwise the lowest comes first.
pub fn sorted<I: IntoIterator<Item = usize>>(
    len: usize,
    needs: impl Fn(usize) -> I,
) -> Result<Vec<usize>, Cycle> {
    let (mut unmet, mut dependants) = (vec![0_usize; len], vec![Vec::new(); len]);
    for (index, unmet) in unmet.iter_mut().enumerate() {
        for needed in needs(index) {
            *unmet += 1;
            dependants[needed].push(index);
        }
    }
    let mut ready: BinaryHeap<_> = (0..len).filter(|index| unmet[*index] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(len);
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &dependant in &dependants[index] {
            unmet[dependant] -= 1;
            if unmet[dependant] == 0 {
                ready.push(Reverse(dependant));
            }
        }
    }
    // Whatever is left needs something else that is left, so following those needs leads round a cycle.
    let is_left = |index: &usize| unmet[*index] > 0;
    let (mut next, mut trail) = ((0..len).find(is_left), Vec::new());
    while let Some(index) = next {
        let seen = trail.iter().position(|earlier| *earlier == index);
        trail.push(index);
        if let Some(start) = seen {
            return Err(Cycle(trail.split_off(start)));
        }
        next = needs(index).into_iter().find(is_left);
    }
    Ok(order)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn the_given_order_is_kept_where_it_can_be() {
        let needs: [&[usize]; 4] = [&[2], &[], &[], &[]];
        assert_eq!(sorted(4, |index| needs[index].to_vec()), Ok(vec![1, 2, 0, 3]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_result_is_a_true_order_or_a_true_cycle(edges in vec((0..6_usize, 0..6_usize), 0..8)) {
            let needs = |index| edges.iter().filter(move |(from, _)| *from == index).map(|(_, to)| *to);
            match sorted(6, needs) {
                Ok(order) => {
                    let place = |index| order.iter().position(|other| other == index).unwrap();
                    prop_assert!(order.len() == 6 && edges.iter().all(|(from, to)| place(to) < place(from)));
                }
                Err(Cycle(trail)) => {
                    prop_assert!(trail.len() > 1 && trail.first() == trail.last());
                    prop_assert!(trail.windows(2).all(|step| edges.contains(&(step[0], step[1]))));
                }
            }
        }
    }
}
