import type { Endpoint } from './driver.js';

/** The endpoints that are open. Each closes once: by itself, or else with the set. */
export class OpenEndpoints {
  readonly #open = new Set<Endpoint>();

  /** Returns the function that closes the endpoint and takes it out of the set. */
  add(endpoint: Endpoint): () => void {
    this.#open.add(endpoint);
    return () => {
      if (this.#open.delete(endpoint)) endpoint.close();
    };
  }

  /** Closes the latest first, since it may depend on earlier ones. */
  close(): void {
    for (const endpoint of [...this.#open].reverse()) {
      if (this.#open.delete(endpoint)) endpoint.close();
    }
  }
}

/** Opens something that is made of several endpoints. If one of them is refused, the earlier ones are closed again. */
export function openTogether<Whole>(open: (parts: OpenEndpoints) => Whole): Whole {
  const parts = new OpenEndpoints();
  try {
    return open(parts);
  } catch (error) {
    parts.close();
    throw error;
  }
}
