package main

import (
	"bytes"
	"errors"
	"fmt"
	"image/color"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// The plot has no background, so its colours are those that show on white and on black alike.
var (
	ink    = color.RGBA{0x74, 0x7d, 0x87, 0xff}
	muted  = color.NRGBA{0x8c, 0x95, 0x9f, 0x90}
	racing = color.RGBA{0x2f, 0x81, 0xf7, 0xff}
	others = color.RGBA{0xd2, 0x79, 0x1e, 0xff}
)

const (
	credit   = "Modelled clusters, replaying the log of KTH's IBM SP2 (Lars Malinowsky, Parallel Workloads Archive)"
	fontSize = 11
	// headroom stretches the scale past the longest bar, to leave room for its label.
	headroom = 1.25
)

// A bar is a mean wait.
type bar struct {
	seconds float64
	color   color.Color
}

// A group is the bars beside one name.
type group struct {
	name string
	bars []bar
}

// drawPlot shows KTH's log: the ways of submitting on the left, and who gains and loses by racing on the right.
func (folder reports) drawPlot(path string) error {
	longest := folder.row("kth", equal, alone, 0).Others.Seconds
	ways := []group{{alone, []bar{{longest, muted}}}}
	for _, way := range []string{earliest, jobrace, federation, shared} {
		b := bar{folder.row("kth", equal, way, 100).Racers.Seconds, muted}
		if way == jobrace {
			b.color = racing
		}
		ways = append(ways, group{way, []bar{b}})
	}
	half := folder.row("kth", unequal, jobrace, 50)
	users := []group{{"those who race", []bar{{half.Racers.Alone, muted}, {half.Racers.Seconds, racing}}}}
	for i, home := range []string{"busy", "large", "quiet"} {
		w := half.Clusters[i].Others
		users = append(users, group{"others, " + home + " cluster", []bar{{w.Alone, muted}, {w.Seconds, others}}})
	}

	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	left, leftErr := panel("Mean wait on three equal clusters,\nwhen all users submit in one way", ways, longest)
	right, rightErr := panel("On three unequal clusters, when nobody\nraces (grey) and when half do", users, longest)
	if err := errors.Join(leftErr, rightErr); err != nil {
		return err
	}
	canvas := vgsvg.New(660, 205)
	tiles := draw.Tiles{Rows: 1, Cols: 2, PadX: 16, PadTop: 4, PadBottom: 20, PadLeft: 4, PadRight: 4}
	left.Draw(tiles.At(draw.New(canvas), 0, 0))
	right.Draw(tiles.At(draw.New(canvas), 1, 0))
	footer := left.Title.TextStyle
	footer.Font.Size = fontSize - 2
	whole := draw.New(canvas)
	whole.FillText(footer, vg.Point{X: whole.Center().X, Y: 14}, credit)
	var svg bytes.Buffer
	if _, err := canvas.WriteTo(&svg); err != nil {
		return err
	}
	// Few readers have the font by which the text was measured. Arial has its widths.
	portable := bytes.ReplaceAll(svg.Bytes(), []byte("Liberation Sans"), []byte("Liberation Sans,Arial,sans-serif"))
	return os.WriteFile(path, portable, 0o644)
}

func panel(title string, groups []group, longest float64) (*plot.Plot, error) {
	p := plot.New()
	p.BackgroundColor, p.Title.Text, p.Title.Padding = nil, title, 6
	for _, style := range []*text.Style{&p.Title.TextStyle, &p.Y.Tick.Label} {
		style.Color, style.Font.Size = ink, fontSize
	}
	names := make([]string, len(groups))
	for i, g := range groups {
		place := len(groups) - 1 - i
		names[place] = g.name
		width := vg.Length(20 - 4*len(g.bars))
		for k, b := range g.bars {
			offset := (width + 1) * vg.Length(len(g.bars)-1-2*k) / 2
			chart, chartErr := plotter.NewBarChart(plotter.Values{b.seconds}, width)
			value, valueErr := plotter.NewLabels(plotter.XYLabels{
				XYs:    plotter.XYs{{X: b.seconds, Y: float64(place)}},
				Labels: []string{fmt.Sprintf("%.0f min", b.seconds/60)},
			})
			if err := errors.Join(chartErr, valueErr); err != nil {
				return nil, err
			}
			chart.Horizontal, chart.XMin, chart.Offset = true, float64(place), offset
			chart.Color, chart.LineStyle.Width = b.color, 0
			value.TextStyle[0], value.Offset = p.Y.Tick.Label, vg.Point{X: 5, Y: offset + 1.5}
			value.TextStyle[0].XAlign = draw.XLeft
			p.Add(chart, value)
		}
	}
	p.NominalY(names...)
	p.HideX()
	p.X.Max, p.Y.Min, p.Y.Max, p.Y.Padding = headroom*longest, -0.5, float64(len(groups))-0.5, 6
	return p, nil
}
