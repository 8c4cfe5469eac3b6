module github.com/azshelter/azshelter/examples

go 1.27.0

// Here, go.work supplies github.com/azshelter/azshelter. In a module of your
// own, "go get" it.
require google.golang.org/grpc v1.86.0
