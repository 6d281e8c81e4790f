/** In radians or metres: about what a joint moves between a message and its echo by an aggregator. */
const MAX_DISAGREEMENT = 0.2;

type Quantity = 'position' | 'velocity' | 'effort';
export type JointState = { header: unknown; name: string[] } & Record<Quantity, ArrayLike<number>>;

/**
 * An arm and its gripper often publish their own joints on one topic. This gives them as one message, in the order of
 * their names. What no publisher gives is NaN, and so is a position on which two disagree.
 * The newest message comes first.
 */
export function joinJointStates(messages: unknown[]): JointState {
  const parts = messages as JointState[];
  const name = [...new Set(parts.flatMap((part) => part.name))].sort();
  const places = parts.map((part) => new Map(part.name.map((joint, index) => [joint, index])));
  const valuesOf = (quantity: Quantity): Float64Array =>
    Float64Array.from(name, (joint) => {
      const given = parts.flatMap((part, index) => part[quantity][places[index]?.get(joint) ?? -1] ?? []);
      const disputed = quantity === 'position' && Math.max(...given) - Math.min(...given) > MAX_DISAGREEMENT;
      return disputed ? Number.NaN : (given[0] ?? Number.NaN);
    });
  return {
    header: parts[0]?.header,
    name,
    position: valuesOf('position'),
    velocity: valuesOf('velocity'),
    effort: valuesOf('effort'),
  };
}
