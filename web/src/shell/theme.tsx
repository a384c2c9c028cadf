// The system's light or dark, until the user chooses.
const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";

function changeTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
  root.style.colorScheme = next === system ? "" : next;
  localStorage.setItem("theme", root.style.colorScheme);
}

export function ThemeButton() {
  return (
    <button
      type="button"
      class="theme"
      onClick={changeTheme}
      aria-label="Light or dark"
      title="Light or dark"
    >
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <circle cx="8" cy="8" r="6.25" fill="none" stroke="currentColor" stroke-width="1.5" />
        <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
      </svg>
    </button>
  );
}
