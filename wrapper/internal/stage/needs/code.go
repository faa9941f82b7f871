package needs

import (
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/jobcode"
)

// Code is what a job's script, programs, exported functions and settings mention. Unlike a Survey it follows no
// logic, and so errs on the side of too much.
type Code struct {
	job   job.Job
	texts []jobcode.Text
	// names holds each identifier, and each word of several with dashes or dots between. folded has them in lower case.
	names, folded map[string]bool
	uses          []string
}

// ReadCode reads a job in home's terms, with all of its variables.
func ReadCode(j job.Job) *Code {
	j = engine.AsRun(j)
	c := &Code{job: j, names: map[string]bool{}, folded: map[string]bool{}}
	j.Script = slices.Concat(j.Script, []byte("\n"+strings.Join(j.Interpreter(), " ")+"\n"))
	functions := environ.Parse(j.Env)
	for grown := true; grown; {
		c.texts, grown = jobcode.Texts(j), false
		for i, text := range c.texts {
			c.texts[i].Content = endComment.ReplaceAllString(text.Content, "")
		}
		c.noteNames(c.texts)
		for variable, body := range functions {
			if name, isFunction := environ.Function(variable); isFunction && c.names[name] {
				j.Script, grown = append(j.Script, name+body+"\n"...), true
				delete(functions, variable)
			}
		}
	}
	var settings []jobcode.Text
	c.uses, settings = c.findUses()
	c.noteNames(settings)
	return c
}

var (
	// endComment matches a comment at the end of a line, unless it may be inside a string.
	endComment = regexp.MustCompile(`(?m)[ \t]# [^"'\n]*$`)
	// address matches the part of a URL that says nothing about the programs in use. s3://x counts as s3_url.
	address = regexp.MustCompile(`://[^\s"'${]*`)
)

func (c *Code) noteNames(texts []jobcode.Text) {
	isForeign := func(r rune) bool {
		return r != '_' && r != '-' && r != '.' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	for _, text := range texts {
		for word := range strings.FieldsFuncSeq(address.ReplaceAllString(text.Content, "_url "), isForeign) {
			c.names[word] = true
			for name := range strings.FieldsFuncSeq(word, func(r rune) bool { return r == '-' || r == '.' }) {
				c.names[name], c.folded[strings.ToLower(name)] = true, true
			}
		}
	}
}

// Names reports whether the code has a word, such as the name of a variable.
func (c *Code) Names(word string) bool { return c.names[word] }

// Resumes reports whether the code speaks of going on from an earlier run.
func (c *Code) Resumes() bool {
	for name := range c.folded {
		if resuming.MatchString(name) {
			return true
		}
	}
	return false
}

var resuming = regexp.MustCompile(`resum(e|ing)|restart|restor(e|ing)|checkpoint|ckpt`)

// Uses returns patterns of the files and whole folders that the job may read. Covers matches them.
func (c *Code) Uses() []string { return c.uses }

var (
	// clients holds the words by which code shows that it uses a service, where they lack the service's name.
	clients = map[string]string{
		"hf":      "huggingface transformers diffusers from_pretrained load_dataset vllm timm",
		"hugging": "huggingface transformers diffusers from_pretrained load_dataset vllm timm",
		"wandb":   "trainingarguments",
		"aws":     "boto3 botocore s3_url s3fs s5cmd",
		"azure":   "az azcopy",
		"google":  "gcloud gsutil genai",
		"gemini":  "genai",
		"github":  "gh",
		"pg":      "psql pg_dump psycopg asyncpg postgres",
		"openai":  "litellm langchain llama_index",
		"pip":     "pip3",
	}
	// noService holds the first words of names that are nobody's in particular.
	noService = strings.Fields(`my api app db access auth secret token key pass password private
		user admin data model test env`)
)

// Reader returns a word of the code that stands for a library or command which reads a variable of its own accord,
// as wandb reads WANDB_API_KEY. Such a variable starts with the name of its service.
func (c *Code) Reader(variable string) string {
	service, _, _ := strings.Cut(strings.ToLower(variable), "_")
	if service == "pgpassword" {
		service = "pg"
	}
	if slices.Contains(noService, service) {
		return ""
	}
	return c.firstOf(append([]string{service}, strings.Fields(clients[service])...))
}

// firstOf returns the first word that the code has. A long one may be part of a name, as in WandbLogger.
func (c *Code) firstOf(words []string) string {
	const shortestPart = 5
	for _, word := range words {
		if c.folded[word] {
			return word
		}
		for name := range c.folded {
			if len(word) >= shortestPart && strings.Contains(name, word) {
				return word
			}
		}
	}
	return ""
}
