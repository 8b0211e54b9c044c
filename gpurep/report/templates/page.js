const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const byNumber = (a, b) => a.replaceAll(",", "") - b.replaceAll(",", "");

for (const box of document.querySelectorAll("details")) {
  const body = box.querySelector("tbody");
  const headings = [...box.querySelectorAll("th")];

  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const compare = heading.classList.contains("n") ? byNumber : byName;
    const rows = [...body.rows].map((row) => [row.cells[column].textContent, row]);
    rows.sort(([a], [b]) => (a && b ? sign * compare(a, b) : !a - !b)); // empty cells go last
    body.replaceChildren(...rows.map(([, row]) => row));
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
  }));

  box.querySelector("input")?.addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
}
