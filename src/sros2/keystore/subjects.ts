const MAX_SEGMENTS = 6;
const MAX_COMMON_NAME = 64;

/**
 * Gives out common names. SROS 2 uses the enclave's path, but Cyclone DDS splits that on `/` and lets a certificate
 * use any grant that contains all its pieces. Where one enclave could then borrow from another, the later one gets a
 * name in one piece: `/arm/left` becomes `enclave.arm.left`. No name is given twice, so a replaced key has no grant.
 */
export class CommonNames {
  readonly issued = new Set<string>();
  private readonly wholes = new Set<string>();
  private readonly parts = new Set<string>(['']);

  constructor(issued: string[] = []) {
    for (const name of issued) this.reserve(name);
  }

  choose(enclave: string): string {
    const subsets = subsetsOf(enclave);
    const plain = !this.parts.has(subsets.at(-1) ?? '') && !subsets.some((subset) => this.wholes.has(subset));
    const flat = `enclave${enclave.replace(/\/$/, '').replaceAll('/', '.')}`;
    let name = plain ? enclave : flat;
    for (let count = 2; this.issued.has(name); count++) name = `${flat}.${count}`;
    this.reserve(name);
    return name;
  }

  private reserve(name: string): void {
    const subsets = subsetsOf(name);
    this.issued.add(name);
    if (subsets.length > 1) this.wholes.add(subsets.at(-1) as string);
    for (const subset of subsets) this.parts.add(subset);
  }
}

/** Each subset of a path's pieces, ending with the whole. There are none for a name that is never used as a path. */
function subsetsOf(name: string): string[] {
  const segments = name.split('/').filter(Boolean);
  if (!name.startsWith('/') || segments.length > MAX_SEGMENTS || name.length > MAX_COMMON_NAME) return [];
  const subsets = [''];
  for (const piece of new Set(segments.sort())) subsets.push(...subsets.map((subset) => `${subset}/${piece}`));
  return subsets;
}
