package slurmview

import (
	"slices"
	"strings"
)

// A listing is the answer to the user's own query, in the user's own layout.
type listing struct {
	header  string
	entries []entry
	// write puts the user's cells of a row in that layout.
	write func(cells []string) string
	// source is the same answer, if the layout is parsable.
	source sacctTable
}

type entry struct {
	key  sacctRow
	text string
}

func (v View) readListing(args Args, query []string) (listing, error) {
	if !args.Has("parsable", "parsable2") {
		output, err := v.Run(withFormat(args, keyFormat, query))
		if err != nil {
			return listing{}, err
		}
		return readFixed(output, strings.ToLower(strings.Join(args.Values("format"), ",")))
	}
	source, err := v.readSacctTable(args, query)
	if err != nil {
		return listing{}, err
	}
	delimiter := args.Get("delimiter", "|")
	l := listing{source: source, write: func(cells []string) string { return strings.Join(cells, delimiter) + "\n" }}
	l.header, l.entries = l.write(source.titles[hiddenAccountColumns:]), l.entriesOf(source.rows)
	return l, nil
}

func (l listing) entriesOf(rows []sacctRow) (entries []entry) {
	for _, row := range rows {
		entries = append(entries, entry{row[:keyColumns], l.write(row[hiddenAccountColumns:])})
	}
	return entries
}

// measureColumns goes by the dashes under the titles. It returns nil if the lines begin with no such header.
func measureColumns(lines []string, format string) (columns []column) {
	if len(lines) < 2 || len(lines[0]) != len(lines[1]) || strings.Trim(lines[1], "- \n") != "" {
		return nil
	}
	titles := lines[0]
	for _, dashes := range strings.Fields(lines[1]) {
		if len(titles) <= len(dashes) {
			return nil
		}
		title := titles[:len(dashes)]
		left := strings.HasSuffix(title, " ") || strings.Contains(format, strings.ToLower(title)+"%-")
		columns, titles = append(columns, column{width: len(dashes), right: !left}), titles[len(dashes)+1:]
	}
	return columns
}

// readFixed cuts only the key from a row, since a number or a duration may run over its column.
func readFixed(output, format string) (listing, error) {
	lines := slices.Collect(strings.Lines(output))
	columns := measureColumns(lines, format)
	if len(columns) <= keyColumns {
		return listing{}, ErrUncorrected
	}
	l := listing{write: func(cells []string) string { return writeFixed(cells, columns[keyColumns:]) }}
	for i, line := range lines {
		switch next, hasKey := cutKey(line, columns[:keyColumns]); {
		case i < 2:
			l.header += next.text
		case hasKey && strings.IndexAny(next.key[hiddenRawID], "0123456789") == 0:
			l.entries = append(l.entries, next)
		case l.entries == nil:
			return listing{}, ErrUncorrected
		default:
			l.entries[len(l.entries)-1].text += line
		}
	}
	return l, nil
}

func cutKey(line string, columns []column) (e entry, hasKey bool) {
	for _, c := range columns {
		if len(line) <= c.width || line[c.width] != ' ' {
			return entry{}, false
		}
		e.key, line = append(e.key, strings.TrimSpace(line[:c.width])), line[c.width+1:]
	}
	e.text = line
	return e, true
}

func writeFixed(cells []string, columns []column) string {
	var out strings.Builder
	for i, cell := range cells[:min(len(cells), len(columns))] {
		width := columns[i].width
		if _, isDuration := parseClock(cell); isDuration || strings.Trim(cell, "0123456789") == "" {
			width = max(width, len(cell))
		} else if len(cell) > width {
			cell = cell[:width-1] + "+"
		}
		out.WriteString(fit(cell, width, columns[i].right) + " ")
	}
	return out.String() + "\n"
}

// replace puts rows where the placeholder's is, or where it belongs if the user's query missed it.
func (l *listing) replace(placeholder sacctRow, rows []sacctRow) {
	// A narrow column ends in a plus sign.
	shows := func(cell string, i int) bool {
		start, cut := strings.CutSuffix(cell, "+")
		return cell == placeholder[i] || cut && strings.HasPrefix(placeholder[i], start)
	}
	at := slices.IndexFunc(l.entries, func(e entry) bool {
		return e.key[hiddenRawID] == placeholder[hiddenRawID] && shows(e.key[hiddenCluster], hiddenCluster) &&
			shows(e.key[hiddenNodeList], hiddenNodeList)
	})
	end := at + 1
	if at < 0 {
		at = placeByID(l.entries, placeholder[hiddenRawID], func(e entry) string { return e.key[hiddenRawID] })
		end = at
	}
	l.entries = slices.Replace(l.entries, at, end, l.entriesOf(rows)...)
}

func (l listing) render(withHeader bool) string {
	var out strings.Builder
	if withHeader {
		out.WriteString(l.header)
	}
	for _, e := range l.entries {
		out.WriteString(e.text)
	}
	return out.String()
}
