/* A small network as a chain of kernels. One of them writes one element too many, which lands in the second layer's
 * weights. Nothing crashes: the answer is only wrong. docs/find-a-stomp.md finds the kernel. */
#include <getopt.h>
#include <statd.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define WIDTH ((size_t)64)
#define WEIGHTS (WIDTH * WIDTH)

/* As in a real runtime, the tensors lie side by side in one pool, so a memory checker sees nothing amiss. */
static float pool[2 * WEIGHTS + 4 * WIDTH];

struct network {
	float *input, *weights1, *sums, *hidden, *weights2, *output;
};

struct options {
	bool watch, fixed;
	unsigned long steps;
};

static float *pool_take(size_t count)
{
	static size_t used;

	used += count;
	return &pool[used - count];
}

static statd_tensor tensor_of(const float *data, size_t count)
{
	return (statd_tensor){ .data = data, .size = count * sizeof(*data), .dtype = STATD_F32 };
}

static void op_end(const float *output, size_t count)
{
	statd_tensor declared = tensor_of(output, count);

	statd_op_end(&declared, 1);
}

static void load(const char *op, float *to, size_t count)
{
	statd_op_begin(op);
	for (size_t i = 0; i < count; i++)
		to[i] = (float)(i * 37 % 101) / 100 - 0.5F;
	op_end(to, count);
}

static void matmul(const char *op, float *to, const float *weights, const float *from)
{
	statd_op_begin(op);
	for (size_t row = 0; row < WIDTH; row++) {
		to[row] = 0;
		for (size_t column = 0; column < WIDTH; column++)
			to[row] += weights[row * WIDTH + column] * from[column];
	}
	op_end(to, WIDTH);
}

/* `last` is the index of the last element, and not the count. */
static void relu(const char *op, float *to, const float *from, size_t last)
{
	statd_op_begin(op);
	for (size_t i = 0; i <= last; i++)
		to[i] = from[i] > 0 ? from[i] : 0;
	op_end(to, WIDTH);
}

static void scale(const char *op, float *values, float factor)
{
	statd_op_begin(op);
	for (size_t i = 0; i < WIDTH; i++)
		values[i] *= factor;
	op_end(values, WIDTH);
}

static void step(const struct network *network, bool fixed)
{
	load("load_weights1", network->weights1, WEIGHTS);
	load("load_weights2", network->weights2, WEIGHTS);
	load("load_input", network->input, WIDTH);
	matmul("matmul1", network->sums, network->weights1, network->input);
	scale("scale", network->sums, 0.5F);
	relu("relu", network->hidden, network->sums, fixed ? WIDTH - 1 : WIDTH);
	matmul("matmul2", network->output, network->weights2, network->hidden);
}

[[noreturn]] static void usage(FILE *to, int status)
{
	fputs("Usage: stomp [--watch] [--fixed] [--steps N]\n"
	      "  --watch    watch the weights\n"
	      "  --fixed    run without the off-by-one\n"
	      "  --steps N  run N steps, ten a second (default 1)\n",
	      to);
	exit(status);
}

static struct options options_parse(int argc, char **argv)
{
	static const struct option names[] = {
		{ "watch", no_argument, nullptr, 'w' },
		{ "fixed", no_argument, nullptr, 'f' },
		{ "steps", required_argument, nullptr, 's' },
		{ "help", no_argument, nullptr, 'h' },
		{},
	};
	struct options options = { .steps = 1 };

	for (int option; (option = getopt_long(argc, argv, "h", names, nullptr)) != -1;) {
		char *end = "";

		if (option == 'h')
			usage(stdout, 0);
		options.watch |= option == 'w';
		options.fixed |= option == 'f';
		if (option == 's')
			options.steps = *optarg == '-' ? 0 : strtoul(optarg, &end, 10);
		if (option == '?' || *end || !options.steps)
			usage(stderr, 2);
	}
	if (optind < argc)
		usage(stderr, 2);
	return options;
}

int main(int argc, char **argv)
{
	struct options options = options_parse(argc, argv);
	struct network network;

	network.input = pool_take(WIDTH);
	network.weights1 = pool_take(WEIGHTS);
	network.sums = pool_take(WIDTH);
	network.hidden = pool_take(WIDTH);
	network.weights2 = pool_take(WEIGHTS);
	network.output = pool_take(WIDTH);

	if (options.watch) {
		statd_tensor first = tensor_of(network.weights1, WEIGHTS),
			     second = tensor_of(network.weights2, WEIGHTS);

		statd_watch("weights1", &first, STATD_FROZEN | STATD_STAYS_MAPPED);
		statd_watch("weights2", &second, STATD_FROZEN | STATD_STAYS_MAPPED);
	}
	for (unsigned long number = 0; number < options.steps; number++) {
		if (number)
			nanosleep(&(struct timespec){ .tv_nsec = 100000000 }, nullptr);
		statd_step(number + 1);
		step(&network, options.fixed);
	}
	printf("output[0] = %g\n", network.output[0]);
	return 0;
}
