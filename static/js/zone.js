// Tells the hub the reader's time zone. A page that was made for another is fetched again, once.

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const told = () => document.cookie.match(/memoryhub_zone=([^;]+)/)?.[1] ?? "UTC";

if (told() !== zone) {
  document.cookie = `memoryhub_zone=${zone}; path=/; max-age=31536000; samesite=lax`;
  if (told() === zone && document.querySelector("time, .chart")) location.reload();
}
