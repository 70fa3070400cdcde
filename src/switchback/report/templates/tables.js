// Sorting and filtering for long tables, which are complete without it.
for (const table of document.querySelectorAll("table.sortable")) {
  const body = table.tBodies[0], rows = [...body.rows], heads = [...table.tHead.rows[0].cells];
  const names = heads.map(head => head.textContent.trim().toLowerCase());
  const collator = new Intl.Collator("en", {numeric: true});
  const numberIn = text => parseFloat(text.replaceAll("−", "-").replace("∞", "Infinity").replace("inf", "Infinity"));

  heads.forEach((head, column) => {
    const button = Object.assign(document.createElement("button"), {className: "sort"});
    button.append(head.firstChild ?? "");
    head.prepend(button);
    button.onclick = () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      const keyed = rows.map(row => ({row, text: row.cells[column].textContent}));
      for (const entry of keyed) entry.number = numberIn(entry.text);
      keyed.sort((a, b) => isNaN(a.number) - isNaN(b.number)  // what is no number comes last either way
        || sign * (a.number - b.number || collator.compare(a.text, b.text)));
      body.replaceChildren(...keyed.map(entry => entry.row));
    };
  });

  const bar = Object.assign(document.createElement("p"), {className: "filter quiet"});
  const input = Object.assign(document.createElement("input"), {
    type: "search", placeholder: "Filter: a word, or column=value", ariaLabel: "Filter the rows",
  });
  const count = document.createElement("output");
  bar.append(input, count);
  table.parentElement.before(bar);
  input.oninput = () => {
    const plain = text => text.toLowerCase().replaceAll("−", "-");
    const tests = plain(input.value).split(/\s+/).map(word => {
      const [name, value] = word.split("="), column = value === undefined ? -1 : names.indexOf(name);
      return fields => column < 0 ? fields.some(field => field.includes(word)) : fields[column] === value;
    });
    for (const row of rows) {
      const fields = [...row.cells].map(cell => plain(cell.textContent));
      row.hidden = !tests.every(test => test(fields));
    }
    count.value = `${rows.filter(row => !row.hidden).length} of ${rows.length} rows`;
  };
}
