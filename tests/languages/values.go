// The ways in which Go passes and names values. gdb is asked about each t_ function and PROBE line.
package main

import "os"

type Header struct {
	Kind uint8
	Size int64
}

type Server struct {
	Header
	ID   int
	Name string
}

type Span struct{ Low, High int32 }

type Counter int

var Total int64 = 40
var sink int
var escaped *int

//go:noinline
func (s *Server) t_handle(path string, n int32) (string, error) {
	Total++
	sink += len(path) + int(path[0]) + int(n) + s.ID
	return path[1:], nil
}

//go:noinline
func t_slices(numbers []int32, raw []byte, flag bool) {
	if flag && cap(numbers)+cap(raw) > 0 {
		sink += int(numbers[0]) + int(raw[0])
	}
}

//go:noinline
func padded(header Header, _ int) {
	sink += int(header.Kind) + int(header.Size)
}

//go:noinline
func t_by_value(span Span, ratio float64, _ int, text string) {
	sink += int(span.Low) + int(span.High) + int(ratio)
	if text != "" {
		sink += int(text[0])
	}
}

//go:noinline
func t_on_stack(pair [2]int16, a, b, c, d, e, f, g, h int, text string, last int8) {
	sink += int(pair[1]) + a + b + c + d + e + f + g + h + len(text) + int(last)
}

//go:noinline
func t_escapes(number int) {
	escaped = &number
	*escaped += 100
	sink++ // ESCAPED
}

//go:noinline
func t_shadow(number int) {
	if sink != -1 {
		number := number*2 + 1000
		t_escapes(number)
		t_escapes(number + 1) // PROBE
	}
}

// A call through an interface passes a wrapper that the compiler writes.
//
//go:noinline
func (c Counter) Show() { sink += int(c) }

type Box[T any] struct{ value T }

//go:noinline
func (box *Box[T]) Put(value T) { box.value = value }

var boxed interface{ Put(int) } = &Box[int]{}

func add(a int) { sink += a }

var addLater = add
var shown interface{ Show() } = Counter(3)

func main() {
	server := &Server{Header{1, 2}, 7, "alpha"}
	texts := []string{"", "a\x00b", "long"}
	for i := 0; i < 3; i++ {
		server.t_handle("/index.html", int32(-i))
		t_slices([]int32{10, -20, 30}[:i+1], []byte("GET"), i == 1)
		t_by_value(Span{int32(i), -5}, 0.5, 6, texts[i])
		padded(Header{uint8(i), -5}, 6)
		t_on_stack([2]int16{1, int16(-i)}, i, 2, 3, 4, 5, 6, 7, 8, texts[i], -9)
		t_shadow(i)
		shown.Show()
		file, _ := os.Open("/dev/null")
		file.Close()
	}
	for i := 0; i < 100; i++ {
		add(i) // INLINED
	}
	addLater(1)
	boxed.Put(1)
	(&Box[string]{}).Put("one")
}
