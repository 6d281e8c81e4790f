import { systemClock, TokenBucket } from '../../core/clock.js';
import type { Manifest } from '../../core/manifest/schema.js';
import type { Runtime } from '../../core/runtime/runtime.js';
import type { Closable, EndpointSpec } from '../../core/transports.js';
import { channelName } from '../../sros2/names.js';
import type { Driver } from '../drivers/driver.js';

const TRIGGER = 'std_srvs/srv/Trigger';
const REQUESTER = 'the ROS 2 service';
const RESUMES_PER_SECOND = 20;
/** A resume that waited this long may have been meant for an earlier pause. */
const RESUME_LIFETIME_MS = 1000;

/** Serves `interlock/pause` and `interlock/resume`, for a button on the robot. The proof keeps proposers from both. */
export function pauseEndpoint(driver: Driver, manifest: Manifest, runtime: Runtime): EndpointSpec {
  return { address: 'pause', open: () => servePause(driver, manifest, runtime) };
}

function servePause(driver: Driver, manifest: Manifest, runtime: Runtime): Closable {
  const pause = driver.serve(channelName(manifest, 'pause'), TRIGGER, async () => {
    const success = runtime.pause(REQUESTER);
    return { success, message: success ? 'paused' : 'the runtime is not running' };
  });
  const resumes = new TokenBucket(systemClock, RESUMES_PER_SECOND);
  const resume = driver.serve(channelName(manifest, 'resume'), TRIGGER, async (_, sentAt) => {
    if (!resumes.take()) return { success: false, message: 'too many requests' };
    if (runtime.ageOf(sentAt) > RESUME_LIFETIME_MS + manifest.runtime.max_skew_ms) {
      return { success: false, message: 'the request came late, or the clocks differ' };
    }
    const ended = runtime.resume(REQUESTER);
    if (!ended) return { success: false, message: 'the runtime is not running' };
    return { success: true, message: ended.length > 0 ? `ended ${ended.join(' and ')}` : 'nothing was held' };
  });
  return {
    close() {
      pause.close();
      resume.close();
    },
  };
}
