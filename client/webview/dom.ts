/** Builds elements. Strings become text nodes, so a name from the model can never become markup. */

import type { Link } from "../src/preview/messages";

type Child = Node | string | false | null | undefined;

const LINK_ICONS: Record<string, string> = {
  node: "symbol-method",
  tensor: "symbol-array",
  group: "symbol-module",
  graph: "type-hierarchy-sub",
};

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.className = className;
  fill(made, ...children);
  return made;
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

export function svgElement<Tag extends keyof SVGElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string | number> = {},
): SVGElementTagNameMap[Tag] {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, String(value)));
  return made;
}

export function icon(name: string): HTMLElement {
  return Object.assign(element("span", `codicon codicon-${name}`), { ariaHidden: "true" });
}

export function swatch(colour: string): HTMLElement {
  const made = element("span", "swatch");
  made.style.backgroundColor = colour;
  return made;
}

export function button(className: string, onclick: () => void, ...children: Child[]): HTMLButtonElement {
  return Object.assign(element("button", className, ...children), { onclick });
}

export function iconButton(name: string, title: string, onclick: () => void): HTMLButtonElement {
  return Object.assign(button("tool", onclick, icon(name)), { title, ariaLabel: title });
}

export function linkButton(link: Link, onclick: () => void): HTMLButtonElement {
  const label = element("span", "label", element("bdi", "", link.label));
  const mark = link.colour ? swatch(link.colour) : icon(LINK_ICONS[link.kind] ?? "circle");
  const made = button("link", onclick, mark, label);
  made.append(element("span", "detail", link.detail));
  made.title = `${link.label}\n${link.detail}`;
  return made;
}
