// What a reader would find wrong with the page as it is laid out: a list of sentences.
() => {
  const problems = [];
  const slack = 1;
  for (const folded of document.querySelectorAll("details")) folded.open = true;
  if (document.documentElement.scrollWidth > innerWidth) problems.push("the page scrolls sideways");
  for (const box of document.querySelectorAll(".table, th, td, pre")) {
    if (box.scrollWidth > box.clientWidth + slack) problems.push(`cut off: ${box.innerText.slice(0, 60)}`);
  }
  for (const figure of document.querySelectorAll("figure")) {
    const svg = figure.querySelector("svg");
    const frame = svg.getBoundingClientRect();
    const zoom = frame.width / svg.viewBox.baseVal.width;
    const labels = [...svg.querySelectorAll("text")]
      .filter((text) => text.textContent.trim())
      .map((text) => ({
        name: `${figure.id} "${text.textContent}"`,
        box: text.getBoundingClientRect(),
        pixels: parseFloat(getComputedStyle(text).fontSize) * zoom,
      }));
    labels.forEach(({ name, box, pixels }, place) => {
      if (pixels < 11) problems.push(`too small: ${name}`);
      const outside = Math.max(
        frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom);
      if (outside > slack) problems.push(`clipped: ${name}`);
      for (const other of labels.slice(place + 1)) {
        const across = Math.min(box.right, other.box.right) - Math.max(box.left, other.box.left);
        const down = Math.min(box.bottom, other.box.bottom) - Math.max(box.top, other.box.top);
        // A text's box is a whole line high, which is a fifth more than its letters.
        if (Math.min(across, down) > pixels / 5) problems.push(`overlap: ${name} and ${other.name}`);
      }
    });
  }
  return problems;
}
