package console

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/admin"
)

// A diagram has this broker on the left, its peers on the right, and a lane of this height for each bridge.
const laneHeight = 64

// diagram holds the heights, in the units of its SVG. The template has the widths.
type diagram struct {
	Height, Middle int
	Peers          []peerBox
}

type peerBox struct {
	Name                string
	Top, Height, Middle int
	// Up is set if any of its bridges is.
	Up    bool
	Lanes []lane
}

type lane struct {
	admin.Bridge
	Y int
}

func (c *Console) network(v *view) error {
	err := list(v, "Bridges", admin.Query{Lost: true}, v.admin.Bridges)
	if err == nil {
		v.Data["Diagram"] = drawNetwork(v.Data["Bridges"].(admin.List[admin.Bridge]).Items)
	}
	return err
}

// drawNetwork gives each peer one box, at which all its bridges end.
func drawNetwork(bridges []admin.Bridge) (d diagram) {
	const margin = 10
	for _, b := range bridges {
		i := slices.IndexFunc(d.Peers, func(p peerBox) bool { return p.Name == b.Name() && p.Lanes[0].PeerID == b.PeerID })
		if i < 0 {
			i, d.Peers = len(d.Peers), append(d.Peers, peerBox{Name: b.Name()})
		}
		d.Peers[i].Lanes = append(d.Peers[i].Lanes, lane{Bridge: b})
	}
	for i := range d.Peers {
		p := &d.Peers[i]
		p.Top, p.Height = d.Height+margin, len(p.Lanes)*laneHeight-2*margin
		p.Middle = p.Top + p.Height/2
		for j := range p.Lanes {
			p.Lanes[j].Y, p.Up = d.Height+laneHeight/2, p.Up || p.Lanes[j].Up()
			d.Height += laneHeight
		}
	}
	d.Middle = d.Height / 2
	return d
}

// Fit shortens a text for a box or a lane, since SVG neither wraps nor clips it.
func (diagram) Fit(most int, text string) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}
