// The lines that stay in view wherever the page is scrolled to.

function line(id) {
  const element = document.getElementById(id);
  return (message) => {
    element.hidden = !message;
    // Writing the same words again would make a screen reader repeat them.
    if (element.textContent !== (message || "")) element.textContent = message || "";
  };
}

export const reportProblem = line("problem");
export const reportPause = line("paused");
