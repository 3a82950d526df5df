package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

// A chart is drawn in a box of this size, which the page stretches. Its labels are outside it.
const (
	chartWidth  = 1000
	chartHeight = 100
	// readings is how many strips across a chart tell their values under the pointer.
	readings = 40
)

type chart struct {
	Title string
	Lines []line
	label func(any) string
	// bytes is set if round numbers are powers of two.
	bytes bool

	// Heights label the top, the middle and the bottom, and Times the left, the middle and the right.
	Heights, Times [3]string
	Readings       []reading
}

type line struct {
	Name  string
	value func(*admin.Sample) float64

	// Path is empty until there are two samples. Latest is the label of the last.
	Path, Latest string
}

type reading struct {
	X, Width int
	Text     string
}

func rateChart() chart {
	return chart{Title: "Messages a second", label: brief, Lines: []line{
		{Name: "In", value: func(s *admin.Sample) float64 { return s.EnqueueRate }},
		{Name: "Out", value: func(s *admin.Sample) float64 { return s.DequeueRate }},
	}}
}

func depthChart() chart {
	return chart{Title: "Depth", label: brief, Lines: []line{
		{Name: "Messages", value: func(s *admin.Sample) float64 { return float64(s.Size) }},
		{Name: "In flight", value: func(s *admin.Sample) float64 { return float64(s.InFlight) }},
	}}
}

func memoryChart() chart {
	return chart{Title: "Memory", label: size, bytes: true, Lines: []line{
		{Name: "Messages", value: func(s *admin.Sample) float64 { return float64(s.MemoryBytes) }},
	}}
}

func diskChart() chart {
	return chart{Title: "Disk", label: size, bytes: true, Lines: []line{
		{Name: "Store", value: func(s *admin.Sample) float64 { return float64(s.StoreBytes) }},
		{Name: "Temporary", value: func(s *admin.Sample) float64 { return float64(s.TempBytes) }},
	}}
}

// draw puts the newest sample at the right edge, and spans as many whole minutes as the samples need.
func (c chart) draw(samples []admin.Sample) chart {
	var end time.Time
	span, highest := time.Minute, 0.0
	if n := len(samples); n > 0 {
		end = samples[n-1].Time
		// The sampler's drift must not add a minute to a full history.
		span += max(end.Sub(samples[0].Time)*99/100, 0).Truncate(time.Minute)
	}
	for _, l := range c.Lines {
		for i := range samples {
			highest = max(highest, l.value(&samples[i]))
		}
	}
	top := c.roundUp(highest)
	c.Heights = [...]string{c.label(top), c.label(top / 2), "0"}
	c.Times = [...]string{duration(span) + " ago", duration(span/2) + " ago", "now"}

	across := func(s *admin.Sample) int {
		return int(chartWidth * min(max(1-end.Sub(s.Time).Seconds()/span.Seconds(), 0), 1))
	}
	for i := range c.Lines {
		l := &c.Lines[i]
		var path []byte
		for j := range samples {
			path = fmt.Appendf(path, " %d,%.1f", across(&samples[j]), chartHeight*(1-l.value(&samples[j])/top))
		}
		if len(samples) > 0 {
			l.Latest = c.label(l.value(&samples[len(samples)-1]))
		}
		if len(samples) > 1 {
			l.Path = fmt.Sprintf("M%s", path)
		}
	}
	for i, left := 0, 0; i < len(samples); i++ {
		if right := across(&samples[i]); right-left >= chartWidth/readings || i == len(samples)-1 {
			c.Readings = append(c.Readings, reading{left, right - left, c.read(&samples[i])})
			left = right
		}
	}
	return c
}

// Area closes the path along the bottom.
func (l line) Area() string {
	left, _, _ := strings.Cut(strings.TrimPrefix(l.Path, "M "), ",")
	return fmt.Sprintf("%s V%d H%s Z", l.Path, chartHeight, left)
}

func (c chart) read(s *admin.Sample) string {
	text := s.Time.UTC().Format("15:04:05 MST")
	for _, l := range c.Lines {
		text += "\n" + l.Name + ": " + c.label(l.value(s))
	}
	return text
}

// roundUp returns a number, no lower than the value, that is round and has a round half.
func (c chart) roundUp(value float64) float64 {
	if c.bytes {
		return math.Exp2(math.Ceil(math.Log2(max(value, 2<<10))))
	}
	unit := math.Pow(10, math.Floor(math.Log10(max(value, 1))))
	return 2 * unit * max(math.Ceil(value/unit/2), 1)
}
