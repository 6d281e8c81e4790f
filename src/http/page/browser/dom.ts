/// <reference lib="dom" />

type Child = Node | string;

/** Strings become text nodes, so nothing on the page is ever parsed as markup. */
export function element(tag: string, className: string, ...children: Child[]): HTMLElement {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function svg(tag: string, attributes: Record<string, string | number>, ...children: Child[]): SVGElement {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, `${value}`);
  made.append(...children);
  return made;
}

export function table(headings: string[], rows: (Child | Child[])[][]): HTMLElement {
  const head = element('tr', '', ...headings.map((text) => element('th', '', text)));
  const body = rows.map((cells) => element('tr', '', ...cells.map((cell) => element('td', '', ...[cell].flat()))));
  return element('table', '', head, ...body);
}

/** Leaves alone what has not changed, so that text stays selected. */
export function show(id: string, ...children: Node[]): void {
  const parent = document.getElementById(id) as HTMLElement;
  for (const [index, child] of children.entries()) {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  }
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

export const timeOfDay = (at: number): string => new Date(at).toLocaleTimeString('en-GB');
