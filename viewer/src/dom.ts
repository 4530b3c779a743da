// Every node of the page is made here. Strings only ever become text, never markup.

export type Child = Node | string | null | undefined | false;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children) if (child) node.append(child);
  return node;
}

export function button(label: string, onClick: () => void): HTMLButtonElement {
  const node = element("button", { type: "button" }, label);
  node.addEventListener("click", onClick);
  return node;
}

export interface Choices<Option> {
  root: HTMLElement;
  /** Shows an option as chosen, and tells nobody. */
  press: (option: Option) => void;
}

const MOST_BUTTONS = 9;

/** A named row of buttons of which one is pressed, at first the first; a menu if there are many. */
export function choices<Option extends { label: string }>(
  name: string,
  options: Option[],
  onChoose: (option: Option) => void,
): Choices<Option> {
  const title = name && element("span", { class: "muted" }, name);
  if (options.length > MOST_BUTTONS) {
    const items = options.map(({ label }) => element("option", {}, label));
    const menu = element("select", { "aria-label": name }, ...items);
    menu.addEventListener("change", () => {
      const option = options[menu.selectedIndex];
      if (option) onChoose(option);
    });
    const press = (option: Option) => {
      menu.selectedIndex = options.indexOf(option);
    };
    return { root: element("div", { class: "choices" }, title, menu), press };
  }
  const press = (option: Option | undefined) => {
    buttons.forEach((own, place) => {
      own.setAttribute("aria-pressed", String(options[place] === option));
    });
  };
  const buttons = options.map((option) =>
    button(option.label, () => {
      press(option);
      onChoose(option);
    }),
  );
  press(options[0]);
  const group = { class: "choices", role: "group", "aria-label": name };
  return { root: element("div", group, title, ...buttons), press };
}
