const STEP_MS = 250;

/**
 * Tells how long a peer has been silent, four times a second until it is heard again. It counts its own steps and reads
 * no clock, so a stepped clock, a suspended machine or a stall of this process adds only one step.
 */
export class SilenceTimer {
  #silentMs = 0;
  readonly #timer: NodeJS.Timeout;

  constructor(onSilence: (silentMs: number) => void) {
    this.#timer = setInterval(() => {
      this.#silentMs += STEP_MS;
      onSilence(this.#silentMs);
    }, STEP_MS);
  }

  heard(): void {
    this.#silentMs = 0;
    this.#timer.refresh();
  }

  close(): void {
    clearInterval(this.#timer);
  }
}
