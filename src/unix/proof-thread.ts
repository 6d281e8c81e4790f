import { workerData } from 'node:worker_threads';
import type { Subject } from '../core/boundary/provider.js';
import { answerRequests } from '../core/thread.js';
import { provePermissions } from './proof.js';

answerRequests((subject: Subject) => provePermissions(subject, workerData));
