// Classifies a photograph with a network that is linked in, such as a ResNet that was trained on ImageNet. The model
// takes one image of a fixed size, as f32[1, 3, height, width], and gives f32[1, classes].
//   sair compile model.onnx -o model.o --header model.h
//   cc -I. classify.c model.o -lm -o classify
//   ./classify photo.ppm
#include "model.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEIGHT = model_in0_size2, WIDTH = model_in0_size3, CLASSES = model_out0_size1, MOST_PIXELS = 1 << 28 };

typedef struct {
  long width, height;
  unsigned char *pixels; // Red, green and blue.
} Image;

// One of the header's, with the blank after it. Comments are skipped.
static long read_number(FILE *file) {
  int c = getc(file);
  for (; c == '#' || (c != EOF && c <= ' '); c = getc(file))
    while (c == '#' && (c = getc(file)) != '\n' && c != EOF) c = '#';
  long number = 0;
  for (; c >= '0' && c <= '9' && number < MOST_PIXELS / 16; c = getc(file)) number = 10 * number + c - '0';
  return number;
}

// A binary PPM file, which `convert photo.jpg photo.ppm` makes.
static bool image_read(FILE *file, Image *image) {
  int first = getc(file), second = getc(file);
  image->width = read_number(file);
  image->height = read_number(file);
  long count = image->width * image->height;
  if (first != 'P' || second != '6' || read_number(file) != 255 || count < 1 || count > MOST_PIXELS) return false;
  image->pixels = malloc(3 * count);
  return image->pixels && fread(image->pixels, 3, count, file) == (size_t)count;
}

// The mean of one channel over a square that is `side` pixels wide, from 0 to 1.
static float image_mean(const Image *image, int channel, double top, double left, double side) {
  double sum = 0, count = 0;
  for (long y = (long)top; y < image->height && (double)y < top + side; y++)
    for (long x = (long)left; x < image->width && (double)x < left + side; x++, count++)
      sum += image->pixels[3 * (y * image->width + x) + channel];
  return (float)(sum / fmax(count, 1) / 255);
}

// The middle of the image, scaled to fit, and normalised as ImageNet's photographs were in training.
static void image_to_input(const Image *image, float input[3][HEIGHT][WIDTH]) {
  static const float means[] = {0.485F, 0.456F, 0.406F}, deviations[] = {0.229F, 0.224F, 0.225F};
  double side = fmin((double)image->height / HEIGHT, (double)image->width / WIDTH);
  double top = ((double)image->height - side * HEIGHT) / 2, left = ((double)image->width - side * WIDTH) / 2;
  for (int c = 0; c < 3; c++)
    for (int y = 0; y < HEIGHT; y++)
      for (int x = 0; x < WIDTH; x++)
        input[c][y][x] = (image_mean(image, c, top + y * side, left + x * side, side) - means[c]) / deviations[c];
}

static void print_best(const float scores[CLASSES]) {
  int best = 0;
  for (int i = 0; i < CLASSES; i++) best = scores[i] > scores[best] ? i : best;
  double total = 0;
  for (int i = 0; i < CLASSES; i++) total += expf(scores[i] - scores[best]);
  printf("class %d, with probability %.3f\n", best, 1 / total);
}

int main(int count, char **words) {
  static float input[3][HEIGHT][WIDTH], scores[CLASSES];
  Image image = {0};
  FILE *file = count == 2 ? fopen(words[1], "rb") : NULL;
  bool is_read = file && image_read(file, &image);
  if (file) fclose(file);
  if (is_read) image_to_input(&image, input);
  free(image.pixels);
  if (!is_read) {
    fputs("usage: classify PHOTO.ppm, a binary PPM file with 8 bits for each colour\n", stderr);
    return 1;
  }

  SairFault fault;
  if (model(&input[0][0][0], scores, &fault) != 0) {
    fprintf(stderr, "node %d: %s\n", fault.line, fault.message);
    return 1;
  }
  print_best(scores);
  return 0;
}
