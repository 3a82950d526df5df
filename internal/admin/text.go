package admin

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some lists the first few of the distinct texts.
func some(texts []string) string {
	const few = 3
	slices.Sort(texts)
	if texts = slices.Compact(texts); len(texts) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(texts[:few], ", "), len(texts)-few)
	}
	return strings.Join(texts, ", ")
}

func durationText(d time.Duration) string { return max(d, 0).Round(time.Second).String() }

func bytesText(bytes int64) string {
	if bytes < 1<<10 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	size, unit := float64(bytes)/(1<<10), 0
	for ; size >= 1<<10; size /= 1 << 10 {
		unit++
	}
	return fmt.Sprintf("%.4g %ciB", size, "KMGTPE"[unit])
}

// cut shortens a text to at most limit bytes, between characters.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for least := max(limit-utf8.UTFMax, 0); limit > least && !utf8.RuneStart(text[limit]); {
		limit--
	}
	return text[:limit]
}
