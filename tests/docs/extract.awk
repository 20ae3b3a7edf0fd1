# Write a page's C and proto blocks into the folder `work`. A block whose first line is a comment
# with a file's name is added to that file. The others are joined, in their order, in page.c.
/^```(c|proto)$/ { inside = 1; file = ""; next }
/^```/ { inside = 0 }
inside && file == "" {
    named = /^\/\/ [a-z_-]+\.proto$/ || /^\/\* [a-z_-]+\.[ch] \*\/$/
    file = work "/" (named ? $2 : "page.c")
    if (file ~ /\.c$/) printf "#line %d \"%s\"\n", FNR, FILENAME >>file
}
inside { print >>file }
