// Loaded into a runtime with --import: each attestation before a decision takes a second and a half.
import { setTimeout as sleep } from 'node:timers/promises';
import { BoundaryMonitor } from '../../dist/core/boundary/monitor.js';

const { attest } = BoundaryMonitor.prototype;
BoundaryMonitor.prototype.attest = async function () {
  console.log('attesting');
  await sleep(1500);
  return attest.call(this);
};
