import { systemClock, TokenBucket } from '../../core/clock.js';
import type { Connection } from './connection.js';

const BURST_TURNS = 200;

/** The connections of one known client, or of all anonymous ones. They share one rate, and take turns in order. */
export class ClientGroup {
  /** Oldest first. */
  readonly connections = new Set<Connection>();
  /** Those that have input, longest waiting first. */
  readonly waiting = new Set<Connection>();
  readonly turns: TokenBucket;

  constructor(
    turnsPerSecond: number,
    readonly client?: string,
  ) {
    this.turns = new TokenBucket(systemClock, turnsPerSecond, BURST_TURNS);
  }

  remove(connection: Connection): void {
    this.connections.delete(connection);
    this.waiting.delete(connection);
  }

  /** Feeds the connection whose turn it is. Gives false if none waits, or the rate is used up. */
  takeTurn(): boolean {
    const [next] = this.waiting;
    if (!next || !this.turns.take()) return false;
    this.waiting.delete(next);
    next.feed();
    return true;
  }

  /** The connection to close first. An anonymous client gains nothing by keeping one busy. */
  leastNeeded(): Connection {
    const [oldest] = this.connections;
    if (this.client === undefined) return oldest as Connection;
    // The newest may look idle only because its request has not been read yet.
    const olderHalf = [...this.connections].slice(0, this.connections.size / 2);
    return olderHalf.find(({ idle }) => idle) ?? (oldest as Connection);
  }
}
