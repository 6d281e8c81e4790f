import { attempt } from '../core/errors.js';
import type { Proposer } from '../core/manifest/schema.js';
import type { CompiledAction, Policy } from '../core/policy/compile.js';
import { normalizer } from '../core/policy/normalize.js';
import type { Stamps } from '../core/policy/run.js';
import type { Struct } from '../core/policy/shape.js';
import { mediumOf, proposesOverRos } from '../sros2/names.js';
import type { Message } from './drivers/driver.js';
import { AgeEstimator, commandedAt } from './stamps.js';

/**
 * Reads stamps for one `PolicyRun`, as the ROS 2 transports do for the runtime.
 * `simulatedTimeAt` gives what `/clock` says at a time of the run, if there is such a clock.
 */
export function rosStamps({ manifest, actions }: Policy, simulatedTimeAt: (at: number) => number | undefined): Stamps {
  let simulatedTime: number | undefined;
  const estimators = new Map<string, AgeEstimator>();
  for (const [name, state] of Object.entries(manifest.state)) {
    estimators.set(name, new AgeEstimator(state, manifest.runtime.max_skew_ms, () => simulatedTime));
  }
  return {
    originOf(state, message, at, { publisher, sentAt }) {
      simulatedTime = simulatedTimeAt(at);
      return (estimators.get(state) as AgeEstimator).originOf(message, publisher, sentAt, at);
    },
    madeAt({ proposer, action, value, at }) {
      const { schema, definition } = actions.get(action) as CompiledAction;
      const overRos = proposesOverRos(manifest, manifest.proposers[proposer] as Proposer);
      if (!overRos || mediumOf(schema) !== 'topic') return at;
      // A value that cannot be read is for the rules to deny.
      const stamped = attempt(() => stampFieldsOf(value as Message, definition.shape)) ?? {};
      return commandedAt(stamped, at, () => simulatedTimeAt(at));
    },
  };
}

/** The fields that can hold a message's stamp, with what was left out of them filled in. */
function stampFieldsOf(message: Message, shape: Struct): Message {
  const fields = shape.fields.filter(({ name }) => name === 'header' || name === 'stamp');
  const given = Object.fromEntries(fields.map(({ name }) => [name, message[name]]));
  return normalizer({ ...shape, fields })(given);
}
