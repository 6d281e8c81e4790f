import type { Fault } from '../protocol/reasons.js';

/**
 * Thrown by the evaluator's own code to deny with any reason. An extension throws a `Denial`, whose reason always
 * starts with `policy:`. Neither is an Error, because a planner can cause many and a stack is costly.
 */
export class FaultError implements Fault {
  constructor(
    readonly reason: string,
    readonly detail = '',
  ) {}
}
